"""Gaussian-process regression with the NNGP kernel or the neural tangent kernel (NTKGP)."""

import numpy as np

from .._data.domains import Domains
from .._utils.parameters import make_parameter, require_one_of, with_parameters
from .._utils.public import register_public
from ._estimator import NeuralKernelEstimator


@register_public("skda")
@with_parameters
class NeuralKernelRegressor(NeuralKernelEstimator):
    """Gaussian-process regression with the kernel of an infinitely wide network, on all labelled rows.

    The amplitude, the noise and a scale for each feature maximise the marginal likelihood.

    Attributes
    ----------
    kernel_ : NeuralKernel
        The kernel.
    feature_scales_ : ndarray of shape (n_features,)
        The inverse length scale of each standardised feature. A larger value means a more relevant feature.
    noise_ : ndarray of shape (n_outputs,)
        The noise variance, in the labels' units.

    References
    ----------
    Lee et al., "Deep Neural Networks as Gaussian Processes", 2018.

    Examples
    --------
    >>> from skda import NeuralKernelRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift()
    >>> mean, std = NeuralKernelRegressor().fit(X, y).predict(X[:3], return_std=True)
    >>> mean.shape, std.shape
    ((3,), (3,))
    """

    kernel: str = make_parameter(
        require_one_of("nngp", "ntk"),
        "The covariance of the network's outputs (NNGP), or its tangent kernel (NTK).",
        default="nngp",
        kw_only=False,
    )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Tune the kernel and fit the posterior on the pooled labelled rows, with one common noise variance."""
        sample = domains.to_canonical().pool_labelled()
        noise_variance = self._tune_kernel(self.kernel, sample, sample, rng)
        self._fit_final_posterior(sample, np.full(sample.domain.max() + 1, noise_variance), rng)
