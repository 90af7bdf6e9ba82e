"""WANN: source weights learned against an adversary.

In the paper's notation, h is the task network, h' the adversary and W the weighter. S is the mean squared error on the
source with rows weighted by W, and T is the mean squared error on the labelled target.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.domains import Domains
from .._data.scaling import Standardizer
from .._data.validation import check_labels
from .._utils.arrays import Array, Table, make_block_slices
from .._utils.parameters import BOOLEAN, NONE, POSITIVE, make_parameter, require_float, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..base._weights import SourceWeightsMixin
from ._engine.batches import Batch
from ._engine.dense import apply_affine_layer
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec
from ._estimator import compute_batch_mse
from ._parameters import KERAS_MODEL
from ._pretraining import PretrainingEstimator

# W = softplus(output + SOFTPLUS_OFFSET) is 1 at output 0. Unlike that of a ReLU, its gradient is never 0.
SOFTPLUS_OFFSET = math.log(math.e - 1)
# The weights of the target and the discrepancy terms relative to the source error. Both depend on few labels.
TARGET_TERM_WEIGHT, DISCREPANCY_TERM_WEIGHT = 0.15, 0.3
UNTRAINED_RATE_MULTIPLIER = 5  # for W and h', which are newly initialised when h is already pretrained
ADVERSARY_INDEX, WEIGHTER_INDEX, REFERENCE_INDEX = 1, 2, 3  # of h', W and h₀ in the list of networks


def _compute_inputs_and_weights(weighter: BoundNetwork, source: Batch, target: Batch) -> tuple[Any, Any]:
    """Return the features of `source` and `target` as one tensor, and the weights W of the source rows."""
    from ._engine.backend import tf

    weighter_inputs = X = tf.concat([source.X, target.X], 0)
    if weighter.input_width > X.shape[1]:  # weigh_labels=True
        weighter_inputs = tf.concat([tf.concat([source.y, target.y], 0), X], 1)
    source_outputs, _ = tf.split(weighter(weighter_inputs), [source.X.shape[0], -1])
    return X, tf.nn.softplus(source_outputs[:, 0] + SOFTPLUS_OFFSET)


def _compute_risks(predictions: Any, source: Batch, target: Batch, source_weights: Any) -> tuple[Any, Any]:
    """Return S under `source_weights` and T, given `predictions` for the rows of `source` followed by `target`."""
    from ._engine.backend import tf

    source_predictions, target_predictions = tf.split(predictions, [source.X.shape[0], -1])
    return compute_batch_mse(source, source_predictions, source_weights), compute_batch_mse(target, target_predictions)


def _compute_weight_divergence(source: Batch, weights: Any) -> Any:
    """Return mean(W log W - W + 1) over `source`: the generalised KL divergence of the `weights` W from 1."""
    from ._engine.backend import tf

    return tf.reduce_sum(source.weight * (weights * tf.math.log(weights + 1e-12) - weights + 1))


def unbounded_adversary_loss(
    networks: Sequence[BoundNetwork], source: Batch, target: Batch, adversarial_weight: Any, weight_penalty: Any
) -> Any:
    """Return the paper's objective for `networks` (h, h', W), plus a penalty on the weights.

    It is S(h) + T(h) + adversarial_weight · (S(h') - T(h'))² + weight_penalty · divergence(W).
    """
    task_network, adversary, weighter = networks
    X, weights = _compute_inputs_and_weights(weighter, source, target)
    source_risk, target_risk = _compute_risks(adversary(X), source, target, weights)
    risk_difference = source_risk - target_risk
    return (
        sum(_compute_risks(task_network(X), source, target, weights))
        + adversarial_weight * risk_difference * risk_difference
        + weight_penalty * _compute_weight_divergence(source, weights)
    )


def bounded_adversary_loss(
    networks: Sequence[BoundNetwork],
    source: Batch,
    target: Batch,
    adversarial_weight: Any,
    weight_penalty: Any,
    adversary_bound: Any,
) -> Any:
    """Return S(h) - S(h₀) + 0.15 T(h) + 0.3 adversarial_weight · D + weight_penalty · divergence(W).

    `networks` is (h, h' - h before the bound, W, frozen source network h₀), and |h' - h| <= `adversary_bound`. D is the
    increase in S minus the increase in T when h' replaces h. Subtracting the errors of h₀ and h cancels the label
    noise, which W would otherwise fit.
    """
    from ._engine.backend import tf

    task_network, adversary, weighter, reference_network = networks
    X, weights = _compute_inputs_and_weights(weighter, source, target)
    predictions, mean_weight = task_network(X), tf.reduce_sum(source.weight * weights)
    source_risk, target_risk = _compute_risks(predictions, source, target, weights)
    reference_risk, _ = _compute_risks(tf.stop_gradient(reference_network(X)), source, target, weights)
    if weighter.input_width > X.shape[1]:  # a W with label inputs would favour the labels farthest from h₀
        reference_risk = 0.0

    def compute_risk_difference(outputs: Any) -> Any:
        return tf.subtract(*_compute_risks(outputs, source, target, weights / mean_weight))

    detached = tf.stop_gradient(predictions)
    # With no gradient through mean_weight, D only redistributes weight among the rows. S(h) - S(h₀) sets the total.
    discrepancy = tf.stop_gradient(mean_weight) * (
        compute_risk_difference(detached + adversary_bound * tf.tanh(adversary(X) / adversary_bound))
        - compute_risk_difference(detached)
    )
    target_terms = TARGET_TERM_WEIGHT * target_risk + DISCREPANCY_TERM_WEIGHT * adversarial_weight * discrepancy
    return source_risk - reference_risk + target_terms + weight_penalty * _compute_weight_divergence(source, weights)


@register_public("skda")
@with_parameters
class WANNRegressor(SourceWeightsMixin, PretrainingEstimator):
    """Weighting Adversarial Neural Network.

    A weighter W learns a weight for each source row, so that no adversary h' has a different error on the
    weighted source than on the labelled target. The task network h trains on both.

    By default h is pretrained on the source, and h' is constrained to stay near h. ``adversary_bound=None`` is the
    paper's Algorithm 1; :doc:`/methods` lists its other settings.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        W times ``sample_weight``, with mean 1.
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    de Mathelin, Richard, Mougeot and Vayatis, "Adversarial Weighting for Domain Adaptation in
    Regression", 2020, Algorithm 1.

    Examples
    --------
    >>> from skda import WANNRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = WANNRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > 0.5
    True
    """

    weighter_max_norm: float | None = make_parameter(
        POSITIVE | NONE, "C_w: ``max_norm`` for the weighter.", default=1.0
    )
    weighter_model: Any = make_parameter(
        KERAS_MODEL,
        """The weighter's architecture, with one linear output. None means that of the task network; pass
        one if ``model`` is a built model with several outputs.""",
        default=None,
    )
    weight_penalty: float = make_parameter(
        require_float(0),
        "The weight of the entropy penalty that keeps W near 1. At the paper's 0, W can concentrate on a few rows.",
        default=0.06,
    )
    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the adversary's term. 0 removes it.", default=1.0
    )
    adversary_bound: float | None = make_parameter(
        POSITIVE | NONE,
        """The bound on the difference between h' and h, in standardised labels. None selects the paper's objective,
        with an unconstrained h' and all three networks trained from scratch.""",
        default=1.0,
    )
    weigh_labels: bool = make_parameter(
        BOOLEAN,
        """Whether the input of W is a row's labels followed by its features, rather than the features alone. It is
        required to distinguish source rows that have similar features and different labels.""",
        default=False,
    )

    _needs_target_labels = True

    _n_label_inputs: int = store_as("n_label_inputs", init=False)

    @property
    def adversary_(self) -> Any:
        """A copy of the adversary network, before any bound is applied, as a ``keras.Model`` in raw units."""
        return self._build_keras_model(self._get_auxiliary_network(ADVERSARY_INDEX).to_keras, self._label_scaler)

    @property
    def weighter_(self) -> Any:
        """A copy of W as a ``keras.Model``, from the raw arguments of `predict_weights` to its values."""
        from ._engine.backend import keras

        weighter = self._get_auxiliary_network(WEIGHTER_INDEX)
        label_inputs = [keras.Input((self._n_label_inputs,), dtype="float64")] if self._n_label_inputs else []

        def build_output(z: Any) -> Any:
            if label_inputs:
                # Calibration and standardisation are affine, so their values at 0 and 1 determine them.
                zeros_and_ones = np.outer([0, 1], np.ones(self._n_label_inputs))
                at_zero, at_one = self._label_scaler(self._to_target_units(zeros_and_ones))
                z = keras.ops.concatenate([apply_affine_layer(label_inputs[0], at_one - at_zero, at_zero), z], 1)
            return keras.ops.softplus(weighter.to_keras(z) + SOFTPLUS_OFFSET)

        output_scaler = Standardizer(np.zeros(1), np.array([1 / self._mean_weight]), np.arange(1))
        return self._build_keras_model(build_output, output_scaler, *label_inputs)

    def _get_auxiliary_network(self, index: int) -> Any:
        """Return the fitted adversary or weighter at `index`. Raise AttributeError if fit had no target labels."""
        check_is_fitted(self)
        if len(self._networks) == 1:
            raise AttributeError(
                "adversary_ and weighter_ are unavailable, because this model was fitted without a target. "
                "Pass X_target and y_target to fit."
            )
        return self._networks[index]

    def _uses_dense_networks(self) -> bool:
        """Return whether neither ``model`` nor ``weighter_model`` is set."""
        return self.model is None and self.weighter_model is None

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train h, h' and W, or only h without target labels, and set ``source_weights_``."""
        prepared = self._prepare_training(domains)
        self._n_label_inputs = domains.source.y.shape[1] if self.weigh_labels and len(domains.target) else 0
        if not len(domains.target):
            self._pretrain_on_source(prepared, rng)
        elif self.adversary_bound is None:
            self._fit_unbounded_adversary(prepared, rng)
        else:
            self._fit_bounded_adversary(prepared, rng)
        weights = self._compute_unnormalized_weights(domains.source.X, domains.source.y)
        self._set_source_weights(weights, domains.source.weight)

    def _fit_unbounded_adversary(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train new networks h, h' and W on `unbounded_adversary_loss`. Pretraining serves only to calibrate labels."""
        if self.calibrate:
            domains = self._pretrain_on_source(domains, rng)
            self.loss_curve_ = np.empty(0)
        specs = self._create_specs(self._create_network(domains.source.y.shape[1], rng), 1, rng)
        training, validation = self._split_validation(domains, rng)
        samples = [training.source, training.target]
        self._train_networks(unbounded_adversary_loss, specs, samples, validation, rng, **self._get_loss_parameters())

    def _fit_bounded_adversary(self, domains: Domains, rng: np.random.Generator) -> None:
        """Pretrain h on the source, then train h, h' and W on `bounded_adversary_loss`."""
        pretraining, adaptation = self._split_schedule(domains)
        training, validation = self._split_validation(self._pretrain_on_source(domains, rng, pretraining), rng)
        task_network, samples = self._networks[0], [training.source, training.target]
        reference_spec = NetworkSpec(task_network, learning_rate_multiplier=0, shares_input=True)
        specs = [*self._create_specs(task_network, UNTRAINED_RATE_MULTIPLIER, rng), reference_spec]
        loss_parameters = {"adversary_bound": self.adversary_bound, **self._get_loss_parameters()}
        self._train_networks(bounded_adversary_loss, specs, samples, validation, rng, adaptation, **loss_parameters)
        del self._networks[REFERENCE_INDEX]

    def _get_loss_parameters(self) -> dict[str, Any]:
        """Return the keyword arguments that both loss functions take."""
        return {"adversarial_weight": self.adversarial_weight, "weight_penalty": self.weight_penalty}

    def _create_specs(
        self, task_network: Network, learning_rate_multiplier: float, rng: np.random.Generator
    ) -> list[NetworkSpec]:
        """Return the specs of `task_network`, a new adversary and a new weighter whose weights W start at 1.

        `learning_rate_multiplier` applies to the adversary and the weighter.
        """
        adversary = self._create_network(len(self._label_scaler.columns), rng)
        weighter = self._create_network(1, rng, self.weighter_model, self._n_label_inputs).scale_outputs(0)
        options = {"learning_rate_multiplier": learning_rate_multiplier, "shares_input": True}
        return [
            self._make_spec(task_network),
            self._make_spec(adversary, maximize=True, **options),
            self._make_spec(weighter, max_norm=self.weighter_max_norm, **options),
        ]

    def _compute_unnormalized_weights(self, X: Table, y: Any) -> Array:
        """Return W for the raw rows `X`, or ones without a weighter. Only ``weigh_labels`` uses source labels `y`."""
        if len(self._networks) == 1:
            return np.ones(X.shape[0])

        def predict_block(rows: slice) -> Array:
            Z = self._feature_scaler(X[rows])
            if self._n_label_inputs:
                Z = np.hstack([self._label_scaler(self._to_target_units(y[rows])), Z])
            return self._networks[WEIGHTER_INDEX].predict(Z)[:, 0]

        outputs = np.concatenate([predict_block(rows) for rows in make_block_slices(X.shape[0], max(X.shape[1], 512))])
        return np.logaddexp(0, np.maximum(outputs, -300) + SOFTPLUS_OFFSET)

    def predict_weights(self, X: Table, y: Any = None) -> Array:
        """Return the weight W of each row of ``X``, scaled so that its mean over the source is 1.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            Rows of either domain.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
            Their labels in the source's units, which only ``weigh_labels`` needs.

        Returns
        -------
        ndarray of shape (n_rows,)
            Non-negative weights.
        """
        X = self._check_rows(X)
        if y is None and self._n_label_inputs:
            raise ValueError("y is None, but with weigh_labels=True the weight depends on the label. Pass y.")
        labels = None if y is None else check_labels(y, "y", X.shape[0]).reshape(X.shape[0], -1)
        return self._compute_unnormalized_weights(X, labels) / self._mean_weight
