"""DINO-TRAIN: the network F(x, a) = f(x) g(x, a) of a row x and its domain a, and its loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from .._data.domains import TARGET, Domains, Sample
from .._utils.arrays import Array
from .._utils.parameters import with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..gaussian_process._kernels import NeuralKernel
from ..neural._engine.batches import Batch
from ..neural._engine.dense import DenseNetwork, apply_dense_layer, round_up_width
from ..neural._engine.network_groups import BoundNetwork, NetworkSpec
from ..neural._estimator import compute_batch_mse
from ..neural._pretraining import PretrainingEstimator
from ._basis import N_BASIS_ROWS, N_PRINCIPAL_AXES, DomainBasis, draw_rows_by_domain
from ._parameters import TrainParameters

MAX_BASIS_ROWS = 2048
QUERY_MAX_NORM = 0.1  # of the linear map from a row to β's query, which would otherwise overfit few labels


def compute_gate(query_network: Any, readout: Any, X: Any, domain: Any, basis: dict[str, Any]) -> Any:
    """Return g(x, a) = 1 + readout(Σ_i β_i(x) K(·, z_i)) for the rows `X` of the domains `domain`.

    β(x) is the softmax of ``query_network(x) · keys`` over the rows of `basis` that belong to domain a.
    """
    from ..neural._engine.backend import tf

    logits = tf.matmul(query_network(X), basis["keys"], transpose_b=True)
    is_same_domain = tf.equal(tf.cast(domain, tf.float32)[:, None], basis["domain"])
    return 1 + readout(tf.matmul(tf.nn.softmax(tf.where(is_same_domain, logits, -1e9)), basis["factor"]))


def dino_loss(
    networks: Sequence[BoundNetwork],
    source: Batch,
    labelled: Batch,
    target: Batch,
    source_weight: Any,
    mmd_weight: Any,
    **basis: Any,
) -> Any:
    """Return α/2 MSE_source + (1 - α)/2 MSE_labelled + μ/2 |mean_source ∇F - mean_target ∇F|².

    α is `source_weight`, μ is `mmd_weight`, and ∇F is the gradient in the weights of `networks` (f, query network,
    readout). `labelled` is drawn from the labelled target rows and `target` from all of them.
    """
    from ..neural._engine.backend import tf

    task_network, query_network, readout = networks
    batches = source, labelled, target
    X, domain = tf.concat([batch.X for batch in batches], 0), tf.concat([batch.domain for batch in batches], 0)
    weights = [weight for network in networks for weight in network.bound_group.weights]
    with tf.GradientTape() as tape:
        tape.watch(weights)
        F = task_network(X) * compute_gate(query_network, readout, X, domain, basis)
        F_source, F_labelled, F_target = tf.split(F, [batch.X.shape[0] for batch in batches])
        # The difference of the mean gradients is the gradient of the difference of the means.
        mean_difference = tf.reduce_mean(
            tf.tensordot(source.weight, F_source, 1) - tf.tensordot(target.weight, F_target, 1)
        )
    gradients = tape.gradient(mean_difference, weights, unconnected_gradients="zero")
    squared_mmd = tf.add_n([tf.reduce_sum(tf.square(gradient)) for gradient in gradients])
    return (
        source_weight * compute_batch_mse(source, F_source)
        + (1 - source_weight) * compute_batch_mse(labelled, F_labelled)
        + mmd_weight * squared_mmd
    ) / 2


@register_public("skda.dino")
@with_parameters
class DINONetwork(TrainParameters, PretrainingEstimator):
    """The network estimator that ``DINORegressor(mode="train")`` fits and delegates to."""

    _basis_factor: Array = store_as("basis_factor", init=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Pretrain f on the source. With target labels, then train f and the gate g on `dino_loss`."""
        if (self.n_components or 0) > MAX_BASIS_ROWS:
            raise ValueError(
                f'n_components is the number of basis rows in mode="train", and must be at most {MAX_BASIS_ROWS:,}; '
                f"got {self.n_components:,}. Lower it."
            )
        domains, self.kernel_ = self._prepare_training(domains), NeuralKernel(depth=self.depth)
        if not len(domains.target):
            self._pretrain_on_source(domains, rng)
            return
        pretraining, adaptation = self._split_schedule(domains)
        training, validation = self._split_validation(self._pretrain_on_source(domains, rng, pretraining), rng)
        basis = self._fit_basis(domains, rng)
        loss_parameters = basis | {"source_weight": 1 - self.target_weight, "mmd_weight": self.mmd_weight}
        task_network, n_features = self._networks[0], len(self._feature_scaler.columns)
        query_network = DenseNetwork.create_glorot_uniform(
            [n_features, N_PRINCIPAL_AXES], rng, input_width=task_network.input_width
        )
        readout = DenseNetwork.create_glorot_uniform([self._basis_factor.shape[1], domains.source.y.shape[1]], rng)
        specs = [
            self._make_spec(task_network),
            NetworkSpec(query_network.scale_outputs(0), QUERY_MAX_NORM),
            NetworkSpec(readout.scale_outputs(0)),
        ]
        samples = [training.source, training.target, Sample.from_arrays(domains.X_target).to_canonical()]
        self._train_networks(dino_loss, specs, samples, validation, rng, adaptation, **loss_parameters)

    def _fit_basis(self, domains: Domains, rng: np.random.Generator) -> dict[str, Any]:
        """Fit ``basis_``, and return its arrays for `dino_loss`, padded to a size independent of the number of rows."""
        n_basis_rows = max(self.n_components or N_BASIS_ROWS, 2 * (len(domains.source_names) + 1))
        rows_by_domain = {
            code: self._feature_scaler(X) for code, X in draw_rows_by_domain(domains, n_basis_rows, rng).items()
        }
        basis = self.basis_ = DomainBasis.fit(rows_by_domain, n_basis_rows, self.depth, rng, common_axes=True)
        n_padding = round_up_width(n_basis_rows) - len(basis.domain)
        self._basis_factor = np.pad(basis.factor, [(0, 0), (0, n_padding)])
        return {
            "keys": np.pad(basis.keys, [(0, n_padding), (0, 0)]),
            "factor": np.pad(self._basis_factor, [(0, n_padding), (0, 0)]),
            "domain": np.pad(basis.domain, (0, n_padding), constant_values=-1),
        }

    def _compute_target_keys_and_values(self) -> tuple[Array, Array]:
        """Return the attention keys and values of the target's basis rows: g = softmax(query @ keys.T) @ values."""
        is_target, readout = self.basis_.domain == TARGET, self._networks[2]
        return self.basis_.keys[is_target], 1 + readout.predict(self._basis_factor[is_target])

    def _compute_network_output(self, Z: Array) -> Array:
        """Return f(x) g(x, target) for the standardised rows `Z`, or f(x) if fit had no target labels."""
        if len(self._networks) == 1:
            return super()._compute_network_output(Z)
        keys, values = self._compute_target_keys_and_values()
        beta = softmax(self._networks[1].predict(Z) @ keys.T, axis=1)
        return super()._compute_network_output(Z) * (beta @ values)

    def _build_keras_output(self, z: Any) -> Any:
        """Return `_compute_network_output` of the symbolic Keras tensor `z`."""
        if len(self._networks) == 1:
            return super()._build_keras_output(z)
        keys, values = self._compute_target_keys_and_values()
        beta = apply_dense_layer(self._networks[1].to_keras(z), keys.T, activation="softmax")
        return super()._build_keras_output(z) * apply_dense_layer(beta, values)
