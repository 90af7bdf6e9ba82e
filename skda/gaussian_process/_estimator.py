"""The base classes of the Gaussian-process estimators."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from .._data.domains import TARGET, Sample
from .._data.scaling import Standardizer
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import NONE, make_parameter, require_int, with_parameters
from .._utils.serialization import store_as
from ..base._estimator import TransferRegressor
from ._kernels import EmbeddingKernel, NeuralKernel
from ._posterior import MAX_EXACT_ROWS, Posterior, select_inducing_indices
from ._tuning import subsample_rows, tune_kernel

MAX_COVARIANCE_ROWS = 10_000  # rows of X in predict(X, return_cov=True)
MAX_TARGET_TUNING_ROWS = 300  # the maximum number of target rows on which hyperparameters are fitted


@with_parameters
class GaussianProcessEstimator(TransferRegressor):
    """Base class that predicts from `_posteriors`: one posterior for all outputs, or one per output."""

    noise_: Array = field(init=False)

    _posteriors: list[Posterior] = store_as("posteriors", init=False)
    _label_scaler: Standardizer = store_as("label_scaler", init=False)

    @abstractmethod
    def _build_kernel_inputs(self, X: Table) -> Array:
        """Return the kernel's inputs for the target rows `X`, which are in raw units."""

    def _compute_prior_mean(self, kernel_inputs: Array) -> Array | float:
        """Return the prior mean of the standardised labels at `kernel_inputs`: 0, unless a subclass overrides it."""
        return 0.0

    def _check_posterior(self) -> None:
        """Raise ValueError if the fitted model has no posterior. A subclass for which that is possible overrides it."""

    def predict(self, X: Table, return_std: bool = False, return_cov: bool = False) -> Any:
        """Predict for rows of the target domain.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows.
        return_std : bool, default=False
            Whether to return the standard deviation of a new label too.
        return_cov : bool, default=False
            Whether to return the covariance of new labels too, for at most 10,000 rows.

        Returns
        -------
        mean : ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The posterior mean.
        std : ndarray of the same shape
            Only with ``return_std``. It includes the noise.
        cov : ndarray of shape (n_rows, n_rows) or (n_rows, n_rows, n_outputs)
            Only with ``return_cov``. Its diagonal includes the noise.
        """
        if return_std and return_cov:
            raise ValueError(
                "return_std=True and return_cov=True were both passed. Set one, not both: the standard deviation is "
                "the square root of the covariance's diagonal."
            )
        X = self._check_rows(X)
        if return_std or return_cov:
            self._check_posterior()
        if return_cov and X.shape[0] > MAX_COVARIANCE_ROWS:
            raise ValueError(
                f"return_cov=True supports at most {MAX_COVARIANCE_ROWS:,} rows, but X has {X.shape[0]:,}. "
                "Use return_std=True, or pass fewer rows."
            )
        mean = self._restore_output_shape(self._predict(X))
        if return_std:
            return mean, self._restore_output_shape(np.sqrt(self._predict_variance(X)))
        if return_cov:
            kernel_inputs = self._build_kernel_inputs(X)
            covariance = (
                np.stack([posterior.covariance(kernel_inputs) for posterior in self._posteriors], axis=-1)
                * self._label_scaler.scale**2
            )
            covariance[np.diag_indices(len(kernel_inputs))] += self.noise_
            return mean, self._restore_output_shape(covariance)
        return mean

    def _apply_to_kernel_inputs(self, function: Callable[[Array], Array], X: Table) -> Array:
        """Return `function` of the kernel's inputs for the target rows `X`, evaluated in blocks to bound memory."""
        n_support_rows = len(self._posteriors[0].support)
        return map_blocks(lambda block: function(self._build_kernel_inputs(block)), X, n_support_rows, min_rows=1024)

    def _predict(self, X: Table) -> Array:
        """Return the posterior mean at the target rows `X` in the labels' units, of shape (n_rows, n_outputs)."""

        def compute_mean(kernel_inputs: Array) -> Array:
            means = [posterior.mean(kernel_inputs) for posterior in self._posteriors]
            return self._compute_prior_mean(kernel_inputs) + np.column_stack(means)

        return self._label_scaler.inverse_transform(self._apply_to_kernel_inputs(compute_mean, X))

    def _predict_variance(self, X: Table) -> Array:
        """Return the predictive variance at the target rows `X`, noise included, of shape (n_rows, n_outputs)."""

        def compute_variance(kernel_inputs: Array) -> Array:
            return np.column_stack([posterior.variance(kernel_inputs) for posterior in self._posteriors])

        return self._apply_to_kernel_inputs(compute_variance, X) * self._label_scaler.scale**2 + self.noise_


@with_parameters
class NeuralKernelEstimator(GaussianProcessEstimator):
    """Base class of the Gaussian processes with kernel K(x, x') e·e', where e is an embedding of a row's domain."""

    depth: int = make_parameter(
        require_int(1), "The number of hidden layers of the infinitely wide network that defines the kernel.", default=2
    )
    n_components: int | None = make_parameter(
        require_int(1) | NONE,
        "The number of inducing points. None is exact up to 3,000 rows, and uses 1,000 to 2,000 points above that.",
        default=None,
    )

    _max_features = 20_000

    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _input_scales: Array = store_as("input_scales", init=False)  # the inverse length scales
    _amplitude: float = store_as("amplitude", init=False)

    def _embed_domains(self, Z: Array, domain: Array) -> Array:
        """Return the embedding e of each row, given its scaled features `Z` and its `domain` code.

        The shape is (n_rows, n_dimensions). The default is a column of ones, which pools the domains.
        """
        return np.ones((len(Z), 1))

    def _apply_length_scales(self, X: Table) -> Array:
        """Return the argument of K for the raw rows `X`: the standardised features times the inverse length scales."""
        return self._feature_scaler(X) * self._input_scales

    def _build_kernel_inputs(self, X: Table, domain: Array | None = None) -> Array:
        """Return the inputs of `EmbeddingKernel` for the raw rows `X`: [scaled features, amplitude * embedding].

        `domain` holds each row's domain code. None means that all rows belong to the target.
        """
        Z = self._apply_length_scales(X)
        return np.hstack(
            [Z, self._amplitude * self._embed_domains(Z, np.full(len(Z), TARGET) if domain is None else domain)]
        )

    def _tune_kernel(
        self, kind: str, tuning_sample: Sample, pooled_sample: Sample, rng: np.random.Generator, by_domain: bool = False
    ) -> float:
        """Set the scalers, ``kernel_`` and its hyperparameters, and return the noise variance of standardised labels.

        `kind` is "nngp" or "ntk", and the other arguments are those of `tune_kernel`. The label scaler is fitted on
        `tuning_sample`, or on `pooled_sample` if an output is constant in `tuning_sample`.
        """
        self._label_scaler = Standardizer.fit(tuning_sample.y, tuning_sample.weight)
        if not self._label_scaler.scale.all():
            self._label_scaler = Standardizer.fit(pooled_sample.y, pooled_sample.weight)
        self.kernel_ = NeuralKernel(kind, self.depth)
        tuned = tune_kernel(
            self.kernel_, tuning_sample, pooled_sample.drop_negligible_weight_rows(), rng, self._label_scaler, by_domain
        )
        self._feature_scaler, self._input_scales, self._amplitude = tuned.feature_scaler, tuned.scales, tuned.amplitude
        self.feature_scales_ = np.zeros(pooled_sample.X.shape[1])
        self.feature_scales_[self._feature_scaler.columns] = tuned.standardized_scales
        return tuned.noise

    def _condition_on_sample(
        self, sample: Sample, noise_variances: Array, inducing_indices: Array | None = None
    ) -> Posterior:
        """Return the posterior given the standardised labels of `sample`, with `noise_variances` by domain code.

        `inducing_indices` are the rows of `sample` to use as inducing points. None gives the exact posterior.
        """
        return Posterior.fit(
            EmbeddingKernel(self.kernel_, len(self._input_scales)),
            lambda index: self._build_kernel_inputs(sample.X[index], sample.domain[index]),
            self._label_scaler(sample.y),
            noise_variances[sample.domain] / sample.weight,
            inducing_indices,
        )

    def _fit_final_posterior(self, sample: Sample, noise_variances: Array, rng: np.random.Generator) -> None:
        """Store the posterior that `predict` uses, given `sample` and `noise_variances` by domain code; set ``noise_``.

        If inducing points are needed, target rows are preferred for them.
        """
        inducing_indices = select_inducing_indices(sample.domain == TARGET, self.n_components, rng)
        self._posteriors = [self._condition_on_sample(sample, noise_variances, inducing_indices)]
        self.noise_ = noise_variances[TARGET] * self._label_scaler.scale**2

    def _condition_on_source_subset(
        self, source: Sample, noise_variances: Array, rng: np.random.Generator
    ) -> Posterior:
        """Return the exact posterior given up to MAX_EXACT_ROWS rows of `source`; `noise_variances` is by domain."""
        return self._condition_on_sample(subsample_rows(source, MAX_EXACT_ROWS, rng), noise_variances)
