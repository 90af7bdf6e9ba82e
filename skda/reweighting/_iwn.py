"""IWN: importance weights from a network that minimises the MMD between the domains."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.domains import Sample
from .._data.joint_scaling import draw_from_both_domains
from .._data.scaling import ScaledRows
from .._numerics.rbf import estimate_median_gamma
from .._utils.arrays import Array
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_int, require_sequence_of, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..neural._engine.batches import Batch, BatchStream
from ..neural._engine.dense import DenseNetwork, apply_affine_layer
from ..neural._engine.keras_network import KerasNetwork
from ..neural._engine.loop import run_training, start_tensorflow
from ..neural._engine.network_groups import BoundNetwork, Network, NetworkSpec
from ..neural._export import build_standardized_input
from ..neural._parameters import KERAS_MODEL
from ._importance import ImportanceWeightingRegressor

DEFAULT_STEPS = 1000  # for max_iter=None
MAX_NORM = 2.0
MAX_LOG_WEIGHT = 30.0


def mmd_loss(networks: Sequence[BoundNetwork], source: Batch, target: Batch, gamma: Any) -> Any:
    """Return the squared MMD between `target` and the reweighted `source`, under the RBF kernel with `gamma`.

    The source weights are proportional to exp(network output) and sum to 1 in the batch. The target-target term does
    not depend on them, and is omitted.
    """
    from ..neural._engine.backend import tf

    weights = tf.nn.softmax(networks[0](source.X)[:, 0] + tf.math.log(source.weight + 1e-30))
    X = tf.concat([source.X, target.X], 0)
    squared_norms = tf.reduce_sum(tf.square(X), axis=1)
    squared_distances = (
        squared_norms[: weights.shape[0], None] + squared_norms - 2 * tf.matmul(source.X, X, transpose_b=True)
    )
    signed_weights = tf.concat([weights, -2 * target.weight / tf.reduce_sum(target.weight)], 0)
    return tf.reduce_sum(weights * tf.reduce_sum(tf.exp(-gamma * squared_distances) * signed_weights, axis=1))


@register_public("skda")
@with_parameters
class IWNRegressor(ImportanceWeightingRegressor):
    """Importance weighting network: a network learns the weights that minimise the MMD, then ``estimator`` is fitted.

    It has `KMMRegressor`'s objective, but optimises it on mini-batches, and gives weights that are smooth in x.
    The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    gamma_ : float
        The kernel's ``gamma``.
    n_iter_ : int
        The number of epochs run.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    de Mathelin, Deheeger, Mougeot and Vayatis, "Fast and Accurate Importance Weighting for Correcting Sample
    Bias", 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from skda import IWNRegressor
    >>> X, X_target = np.random.default_rng(0).normal(size=(2, 300, 1))
    >>> low, high = IWNRegressor(Ridge()).fit(X, X[:, 0], X_target=X_target + 1).predict_weights([[-1], [1]])
    >>> bool(low < 1 < high)
    True
    """

    hidden_layer_sizes: Any = make_parameter(
        require_sequence_of(require_int(1)) | require_int(1),
        "The width of each ReLU layer of the weighter.",
        default=(32,),
    )
    weighter_model: Any = make_parameter(
        KERAS_MODEL,
        """A Keras architecture that replaces ``hidden_layer_sizes``: a model, or a function of
        ``(n_features, n_outputs)`` that builds one. It maps the standardised non-constant features to one linear
        output, the log weight.""",
        default=None,
    )
    gamma: float | None = make_parameter(
        POSITIVE | NONE,
        "The RBF kernel's coefficient on standardised features. None means 1 / median squared distance.",
        default=None,
    )
    max_iter: int | None = make_parameter(
        require_int(1) | NONE, "The number of epochs. None means about 1,000 steps.", default=None
    )
    batch_size: int = make_parameter(
        require_int(2),
        "The number of rows per domain and step. Smaller batches keep the weights closer to 1.",
        default=32,
    )
    learning_rate: float = make_parameter(
        POSITIVE, "Adam's initial learning rate. It decays linearly to zero.", default=0.005
    )

    _network: Any = store_as("network", init=False)

    @property
    def weighter_(self) -> Any:
        """A copy of the weighter as a ``keras.Model``, from raw numeric features to `predict_weights`."""
        from ..neural._engine.backend import keras

        check_is_fitted(self)
        if not self._weight_scale:
            raise AttributeError(
                "weighter_ is unavailable, because all source weights of this model are equal. It requires a fit with "
                "X_target that gives non-uniform weights."
            )
        x, z = build_standardized_input(self.n_features_in_, self._feature_scaler)
        log_weights = keras.ops.clip(self._network.to_keras(z), -MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)
        scale, offset = np.array([self._weight_scale]), np.array([self._uniform_fraction])
        return keras.Model(x, apply_affine_layer(keras.ops.exp(log_weights), scale, offset))

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Train the weighter on `mmd_loss` between `source` and `target`."""
        start_tensorflow()
        scaler = source.standardizer
        self.gamma_ = self.gamma or estimate_median_gamma(draw_from_both_domains(source, target, 150, rng))
        network = self._create_weighter(len(scaler.columns), rng).scale_outputs(0)  # the weights start equal
        samples = [Sample.from_arrays(rows.X, weight=rows.weight) for rows in (source, target)]
        streams = [BatchStream(sample, self.batch_size, scaler, scaler, network.input_width) for sample in samples]
        steps_per_epoch = streams[0].steps_per_epoch
        self.n_iter_ = self.max_iter or math.ceil(DEFAULT_STEPS / steps_per_epoch)
        learning_rates = np.linspace(self.learning_rate, 0, self.n_iter_ * steps_per_epoch, endpoint=False)
        specs = [NetworkSpec(network, MAX_NORM)]
        *_, last_result = run_training(mmd_loss, specs, streams, {"gamma": self.gamma_}, learning_rates, rng)
        (self._network,) = last_result.get_networks()

    def _create_weighter(self, n_features: int, rng: np.random.Generator) -> Network:
        """Return a new network from `n_features` inputs to one output: ``weighter_model``, or else a DenseNetwork."""
        if self.weighter_model is not None:
            return KerasNetwork.from_model(self.weighter_model, n_features, 1, rng)
        return DenseNetwork.create_glorot_uniform(
            [n_features, *np.atleast_1d(self.hidden_layer_sizes).tolist(), 1], rng
        )

    def ratio(self, Z: Array) -> Array:
        """Return the unnormalised weight exp(network output) of each standardised row of `Z`."""
        return np.exp(np.clip(self._network.predict(Z)[:, 0], -MAX_LOG_WEIGHT, MAX_LOG_WEIGHT))
