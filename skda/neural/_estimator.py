"""The base class of network estimators: scaling, the training schedule, early stopping and prediction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer
from .._data.whitening import Whitener
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import with_parameters
from .._utils.serialization import store_as
from .._utils.threads import limit_blas_threads
from ._engine.batches import Batch, BatchStream
from ._engine.dense import DenseNetwork, apply_affine_layer, round_up_width
from ._engine.keras_network import KerasNetwork
from ._engine.loop import Loss, run_training, start_tensorflow
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec
from ._export import build_standardized_input
from ._parameters import NetworkParameters

TARGET_BATCH_SIZES = (16, 32, 64)  # few sizes, because each one compiles a separate program
DEFAULT_STEPS, MIN_EPOCHS, MAX_EPOCHS = 4000, 5, 1000  # the schedule for max_iter=None
# Early stopping computes the validation loss about 50 times per run or more, and stops after 10/50 of the steps
# without improvement.
N_VALIDATION_CHECKS, N_CHECKS_NO_CHANGE = 50, 10


class Schedule(NamedTuple):
    """The length and the initial Adam learning rate of a training phase."""

    n_epochs: int
    learning_rate: float


def compute_batch_mse(batch: Batch, predictions: Any, row_weights: Any = 1.0) -> Any:
    """Return the mean squared error of `predictions` on `batch`, with weights ``batch.weight * row_weights``."""
    from ._engine.backend import tf

    return tf.reduce_sum(batch.weight * row_weights * tf.reduce_mean(tf.square(predictions - batch.y), axis=1))


def squared_loss(networks: Sequence[BoundNetwork], batch: Batch) -> Any:
    """Return the weighted mean squared error of the first of `networks` on `batch`."""
    return compute_batch_mse(batch, networks[0](batch.X))


def _choose_target_batch_size(n_rows: int) -> int:
    """Return the smallest of TARGET_BATCH_SIZES that is at least `n_rows`, or else the largest."""
    return next((size for size in TARGET_BATCH_SIZES if size >= n_rows), TARGET_BATCH_SIZES[-1])


@with_parameters
class NeuralEstimator(NetworkParameters):
    """A transfer estimator that trains networks with `run_training`. ``_networks[0]`` is the task network."""

    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _label_scaler: Standardizer = store_as("label_scaler", init=False)
    _networks: list[Any] = store_as("networks", init=False)

    @property
    def model_(self) -> Any:
        """A copy of the fitted network as a float64 ``keras.Model``, from raw features to raw labels."""
        check_is_fitted(self)
        return self._build_keras_model(self._build_keras_output, self._label_scaler)

    def _build_keras_output(self, z: Any) -> Any:
        """Return `_compute_network_output` of the symbolic Keras tensor `z`."""
        return self._networks[0].to_keras(z)

    def _build_keras_model(
        self, build_output: Callable[[Any], Any], output_scaler: Standardizer, *extra_inputs: Any
    ) -> Any:
        """Return a Keras model that standardises raw features, applies `build_output`, and inverts `output_scaler`.

        `extra_inputs` are further ``keras.Input`` tensors that `build_output` uses.
        """
        from ._engine.backend import keras

        x, z = build_standardized_input(self.n_features_in_, self._feature_scaler)
        output = apply_affine_layer(build_output(z), output_scaler.scale, output_scaler.mean)
        return keras.Model([x, *extra_inputs] if extra_inputs else x, output)

    def _prepare_training(self, domains: Domains) -> Domains:
        """Start TensorFlow, fit the scalers and reset ``loss_curve_``.

        Returns `domains` in canonical form, without source rows of negligible weight.
        """
        start_tensorflow()
        domains = domains.to_canonical()
        domains = replace(domains, source=domains.source.drop_negligible_weight_rows())
        self._fit_network_scalers(domains)
        self.loss_curve_ = np.empty(0)
        return domains

    def _split_validation(self, domains: Domains, rng: np.random.Generator) -> tuple[Domains, Sample | None]:
        """Return the training domains and the validation sample, which is None without early stopping or enough rows.

        The sample is a fifth of the labelled target, or of the source with under 5 target labels, up to 2,000 rows.
        """
        uses_target = len(domains.target) >= 5
        sample = domains.target if uses_target else domains.source
        if not self.early_stopping or len(sample) < 5:
            return domains, None
        validation_indices = draw_stratified_indices(len(sample), min(len(sample) // 5, 2000), rng)
        remaining = sample.drop_rows(validation_indices)
        training = replace(domains, target=remaining) if uses_target else replace(domains, source=remaining)
        return training, sample[validation_indices]

    def _fit_network_scalers(self, domains: Domains) -> None:
        """Fit the feature and label scalers on the labelled rows. With calibration, only source labels are used."""
        pooled = domains.pool_labelled()
        label_sample = domains.source if self._should_calibrate(domains) else pooled
        self._feature_scaler = Standardizer.make_identity(pooled.X.shape[1])
        self._label_scaler = Standardizer.make_identity(pooled.y.shape[1])
        if self.standardize:
            self._feature_scaler = Standardizer.fit(pooled.X, pooled.weight, drop_constant=self._uses_dense_networks())
            self._label_scaler = Standardizer.fit(label_sample.y, label_sample.weight)
            if self.whiten and self._uses_dense_networks():
                self._feature_scaler = Whitener.from_standardizer(self._feature_scaler, pooled.X)
            elif self.model is not None:
                network = KerasNetwork.from_model(self.model, pooled.X.shape[1], label_sample.y.shape[1], None)
                self._feature_scaler, self._label_scaler = network.adapt_scalers(
                    self._feature_scaler, self._label_scaler
                )

    def _should_calibrate(self, domains: Domains) -> bool:
        """Return whether to map the source labels into the units of the target labels."""
        return False

    def _uses_dense_networks(self) -> bool:
        """Return whether no network is a user's Keras model, so that input columns may be dropped and padded."""
        return self.model is None

    def _create_network(
        self, n_outputs: int, rng: np.random.Generator, model: Any = None, n_extra_inputs: int = 0
    ) -> Network:
        """Return a newly initialised network whose input is `n_extra_inputs` columns followed by the features.

        The architecture is `model`, or else ``self.model``, or else a DenseNetwork of ``hidden_layer_sizes``.
        """
        n_features = len(self._feature_scaler.columns)
        model = self.model if model is None else model
        if model is not None:
            return KerasNetwork.from_model(model, n_extra_inputs + n_features, n_outputs, rng)
        hidden_sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if np.ndim(self.dropout) and len(self.dropout) != len(hidden_sizes):
            raise ValueError(
                f"dropout={self.dropout} has {len(self.dropout)} rates, but hidden_layer_sizes has {len(hidden_sizes)} "
                "layers. Pass a single rate, or one rate per hidden layer."
            )
        dropout_rates = np.broadcast_to(self.dropout, len(hidden_sizes)).tolist()
        input_width = n_extra_inputs + (round_up_width(n_features) if self._uses_dense_networks() else n_features)
        layer_sizes = [n_extra_inputs + n_features, *hidden_sizes, n_outputs]
        return DenseNetwork.create_glorot_uniform(layer_sizes, rng, dropout_rates, input_width)

    def _choose_batch_size(self, sample: Sample) -> int:
        """Return ``batch_size`` or its default, limited to 1,024 or the next power of two above ``len(sample)``."""
        batch_size = self.batch_size or (64 if len(sample) < 50_000 else 512)
        return min(batch_size, max(1024, 2 ** len(sample).bit_length()))

    def _choose_schedule(self, sample: Sample) -> Schedule:
        """Return ``max_iter`` epochs over `sample`, by default about DEFAULT_STEPS steps, at ``learning_rate``."""
        steps_per_epoch = math.ceil(len(sample) / self._choose_batch_size(sample))
        n_epochs = self.max_iter or int(np.clip(DEFAULT_STEPS // steps_per_epoch, MIN_EPOCHS, MAX_EPOCHS))
        return Schedule(n_epochs, self.learning_rate)

    def _make_spec(self, network: Network, **overrides: Any) -> NetworkSpec:
        """Return a NetworkSpec with this estimator's ``max_norm`` and ``weight_decay``, updated by `overrides`."""
        return NetworkSpec(network, self.max_norm, self.weight_decay)._replace(**overrides)

    def _train_networks(
        self,
        loss: Loss,
        specs: Sequence[NetworkSpec],
        samples: Sequence[Sample],
        validation: Sample | None,
        rng: np.random.Generator,
        schedule: Schedule | None = None,
        **loss_parameters: Any,
    ) -> None:
        """Train the networks of `specs` on `loss`, store them in ``_networks``, and extend ``loss_curve_``.

        Each step draws one batch from each of `samples`, and an epoch is a pass over ``samples[0]``. With `validation`,
        training stops early and keeps the networks that have the lowest validation error.
        """
        n_epochs, learning_rate = schedule or self._choose_schedule(samples[0])
        streams = self._make_streams(samples, specs[0].network.input_width)
        n_steps = n_epochs * streams[0].steps_per_epoch
        learning_rates = learning_rate * np.linspace(1, 0 if self.anneal else 1, n_steps, endpoint=False)
        max_chunk_steps = math.ceil(n_steps / N_VALIDATION_CHECKS) if validation else n_steps
        chunk_losses, validation_errors, best_networks = [], [], None
        with (
            limit_blas_threads(),
            tqdm(total=n_steps, unit="step", desc=type(self).__name__, disable=not self.verbose) as progress_bar,
        ):
            for result in run_training(loss, specs, streams, loss_parameters, learning_rates, rng, max_chunk_steps):
                chunk_losses.append(result.losses)
                progress_bar.update(len(result.losses))
                if validation:
                    self._networks = result.get_networks()
                    validation_errors.append(self._compute_validation_error(validation))
                    if validation_errors[-1] == min(validation_errors):
                        best_networks = self._networks
                    chunks_since_best = len(validation_errors) - 1 - np.argmin(validation_errors)
                    if chunks_since_best * len(chunk_losses[0]) >= N_CHECKS_NO_CHANGE * n_steps / N_VALIDATION_CHECKS:
                        break
        self._networks = best_networks or result.get_networks()
        self._extend_loss_curve(np.concatenate(chunk_losses).astype(float), streams[0].steps_per_epoch)

    def _make_streams(self, samples: Sequence[Sample], input_width: int) -> list[BatchStream]:
        """Return a BatchStream for each of `samples`. All but the first use target batch sizes, up to the first's."""
        batch_size = self._choose_batch_size(samples[0])
        batch_sizes = [batch_size] + [min(batch_size, _choose_target_batch_size(len(sample))) for sample in samples[1:]]
        return [
            BatchStream(sample, size, self._feature_scaler, self._label_scaler, input_width)
            for sample, size in zip(samples, batch_sizes)
        ]

    def _compute_validation_error(self, validation: Sample) -> float:
        """Return the weighted sum of squared errors of the current networks on `validation`, in standardised units."""
        predictions = self._compute_network_output(self._feature_scaler(validation.X))
        return validation.weight @ ((predictions - self._label_scaler(validation.y)) ** 2).mean(axis=1)

    def _extend_loss_curve(self, step_losses: Array, steps_per_epoch: int) -> None:
        """Append the mean of `step_losses` in each epoch to ``loss_curve_``, and update ``n_iter_``."""
        epoch_starts = np.arange(0, len(step_losses), steps_per_epoch)
        epoch_means = np.add.reduceat(step_losses, epoch_starts) / np.diff(epoch_starts, append=len(step_losses))
        self.loss_curve_ = np.concatenate([self.loss_curve_, epoch_means])
        self.n_iter_ = len(self.loss_curve_)

    def _train_single_network(
        self, sample: Sample, validation: Sample | None, rng: np.random.Generator, schedule: Schedule | None = None
    ) -> None:
        """Train one newly initialised network on the squared error of `sample`, without adaptation."""
        spec = self._make_spec(self._create_network(sample.y.shape[1], rng))
        self._train_networks(squared_loss, [spec], [sample], validation, rng, schedule)

    def _compute_network_output(self, Z: Array) -> Array:
        """Return the standardised predictions, of shape (n_rows, n_outputs), for the standardised rows `Z`."""
        return self._networks[0].predict(Z)

    def _compute_output_in_blocks(self, X: Table) -> Array:
        """Return the standardised predictions for the raw rows `X`, computed in blocks to limit memory."""
        return map_blocks(
            lambda block: self._compute_network_output(self._feature_scaler(block)), X, elements_per_row=512
        )

    def _predict(self, X: Table) -> Array:
        """Return the predictions for `X` in the units of the labels, of shape (n_rows, n_outputs)."""
        return self._label_scaler.inverse_transform(self._compute_output_in_blocks(X))
