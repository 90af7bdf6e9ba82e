"""TL-NTK: a Gaussian process in the tangent space of a source network."""

import numpy as np

from .._data.domains import Domains
from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table
from .._utils.parameters import with_parameters
from .._utils.public import register_public
from ..gaussian_process._estimator import MAX_TARGET_TUNING_ROWS, GaussianProcessEstimator
from ..gaussian_process._evidence import Objective, compute_log_marginal_likelihood, find_map_estimate
from ..gaussian_process._kernels import TangentKernel
from ..gaussian_process._posterior import Posterior, select_inducing_indices
from ..gaussian_process._tuning import subsample_rows
from ._pretraining import PretrainingEstimator

# Normal priors on the log standard deviations of the signal and the noise, relative to the log RMS of the residuals.
# The signal's prior mean is 0, so most of the residual variance is attributed to it.
LOG_SIGNAL_PRIOR_STD, LOG_NOISE_PRIOR_MEAN, LOG_NOISE_PRIOR_STD = 1.5, -1.0, 1.0


def make_scale_objective(K: Array, y: Array, weight: Array) -> Objective:
    """Return a function from (log s, log n) to the log marginal likelihood of `y` and its gradient.

    The covariance of `y` is s² K + diag(n² / weight).
    """

    def evaluate_objective(log_stds: Array) -> tuple[float, Array]:
        signal_variance, noise_variance = np.exp(2 * log_stds)
        log_likelihood, covariance_gradient, _ = compute_log_marginal_likelihood(
            signal_variance * K, noise_variance / weight, y
        )
        signal_gradient = signal_variance * np.vdot(covariance_gradient, K)
        noise_gradient = noise_variance * covariance_gradient.diagonal() @ (1 / weight)
        return log_likelihood, 2 * np.array([signal_gradient, noise_gradient])

    return evaluate_objective


@register_public("skda")
@with_parameters
class TLNTKRegressor(GaussianProcessEstimator, PretrainingEstimator):
    """A network trained on the source, plus a Gaussian process on the target with its tangent kernel.

    The kernel is J(x)·J(x'), where J is the frozen network's gradient in its weights, so the posterior is
    that of the linearised network. ``model_`` is the source network alone.

    Attributes
    ----------
    noise_ : ndarray of shape (n_outputs,)
        The target's noise variance, in the labels' units.
    loss_curve_ : ndarray of shape (n_epochs,)
        The network's mean loss in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Maddox, Tang, Moreno, Wilson and Damianou, "Fast Adaptation with Linearized Neural Networks", 2021.

    Examples
    --------
    >>> from skda import TLNTKRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = TLNTKRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > 0.7
    True
    """

    _needs_target_labels = True

    def _build_kernel_inputs(self, X: Table) -> Array:
        """Return the kernel inputs for the raw rows `X`: their standardised features."""
        return self._feature_scaler(X)

    def _compute_prior_mean(self, rows: Array) -> Array:
        """Return the source network's standardised predictions for the standardised `rows`."""
        return self._compute_network_output(rows)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train the source network, then fit one Gaussian process per output to its residuals on the target.

        Without target labels, the residuals are those of a subsample of the source.
        """
        domains = self._pretrain_on_source(self._prepare_training(domains), rng)
        sample = domains.target if len(domains.target) else subsample_rows(domains.source, MAX_TARGET_TUNING_ROWS, rng)
        residuals = self._label_scaler(sample.y) - self._compute_output_in_blocks(sample.X)
        tuning_rows = make_stride_slice(len(sample), MAX_TARGET_TUNING_ROWS)
        inducing_indices = select_inducing_indices(np.ones(len(sample), bool), None, rng)
        self._posteriors, noise_variances = [], []
        for output_index, y in enumerate(residuals.T[:, :, None]):
            K = TangentKernel(self._networks[0], output_index)(self._build_kernel_inputs(sample.X[tuning_rows]))
            kernel_scale = K.diagonal().mean() + 1e-12
            log_rms = np.log(np.mean(y**2) + 1e-12) / 2
            objective = make_scale_objective(K / kernel_scale, y[tuning_rows], sample.weight[tuning_rows])
            prior_mean = np.array([log_rms, log_rms + LOG_NOISE_PRIOR_MEAN])
            prior_std = np.array([LOG_SIGNAL_PRIOR_STD, LOG_NOISE_PRIOR_STD])
            signal_variance, noise_variance = np.exp(2 * find_map_estimate(objective, prior_mean, prior_std))
            kernel = TangentKernel(self._networks[0], output_index, signal_variance / kernel_scale)
            row_noise = noise_variance / sample.weight
            self._posteriors.append(
                Posterior.fit(
                    kernel, lambda rows: self._build_kernel_inputs(sample.X[rows]), y, row_noise, inducing_indices
                )
            )
            noise_variances.append(noise_variance)
        self.noise_ = np.array(noise_variances) * self._label_scaler.scale**2
