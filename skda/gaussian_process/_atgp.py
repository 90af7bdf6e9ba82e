"""AT-GP: one correlation between the source's function and the target's."""

import numpy as np

from .._data.cv_groups import drop_source_duplicates
from .._data.domains import TARGET, Domains
from .._utils.arrays import Array
from .._utils.parameters import NONE, make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._estimator import MAX_TARGET_TUNING_ROWS
from ._evidence import EmbeddingLikelihood, Objective, find_map_estimate, make_embedding_likelihood
from ._transfer import TransferGaussianProcess
from ._tuning import subsample_rows

CORRELATION_PRIOR_STD = 3.0  # of artanh(λ); large enough to allow λ within 0.001 of ±1
NOISE_PRIOR_STD = 1.5  # of the target's log noise standard deviation, whose prior mean is the source's


def make_correlation_objective(likelihood: EmbeddingLikelihood, amplitude: float, weight: Array) -> Objective:
    """Return log p(y_target | y_source) and its gradient as a function of [artanh(λ), log noise standard deviation].

    `likelihood` is evaluated with the embedding `amplitude` * [λ, √(1 - λ²)] for every target row, and with the noise
    variance divided by each row's `weight`.
    """

    def evaluate_objective(theta: Array) -> tuple[float, Array]:
        cosine, sine, noise_variances = np.tanh(theta[0]), 1 / np.cosh(theta[0]), np.exp(2 * theta[1]) / weight
        embeddings = np.tile([amplitude * cosine, amplitude * sine], (len(weight), 1))
        value, d_embeddings, d_noise = likelihood(embeddings, noise_variances)
        d_correlation = amplitude * sine * d_embeddings.sum(axis=0) @ [sine, -cosine]
        return value, np.array([d_correlation, 2 * d_noise @ noise_variances])

    return evaluate_objective


@register_public("skda")
@with_parameters
class ATGPRegressor(TransferGaussianProcess):
    """Adaptive transfer Gaussian process: covariance K within a domain and λK across, with two noise variances.

    K is the NNGP kernel, tuned on the source. λ and the target's noise variance maximise
    p(y_target | y_source).

    Attributes
    ----------
    correlation_ : float
        λ: 1 pools the domains, 0 ignores the source, -1 pools it with its labels negated.
    kernel_ : NeuralKernel
        The kernel K.
    feature_scales_ : ndarray of shape (n_features,)
        The inverse length scale of each standardised feature. A larger value means a more relevant feature.
    noise_ : ndarray of shape (n_outputs,)
        The target's noise variance, in the labels' units.

    References
    ----------
    Cao, Pan, Zhang, Yeung and Yang, "Adaptive Transfer Learning", 2010.

    Examples
    --------
    >>> from skda import ATGPRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> ATGPRegressor().fit(X, -y, X_target=X_target[:20], y_target=y_target[:20]).correlation_ < 0
    True
    """

    correlation: float | None = make_parameter(
        require_float(-1, 1, "[]") | NONE, "The correlation λ between the domains. None estimates it.", default=None
    )

    _needs_target_labels = True

    def _embed_domains(self, Z: Array, domain: Array) -> Array:
        """Return the embedding [λ, √(1 - λ²)] for rows whose `domain` is the target, and [1, 0] for source rows."""
        return np.where(domain[:, None] == TARGET, [self.correlation_, np.sqrt(1 - self.correlation_**2)], [1.0, 0.0])

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Tune K on the source, estimate λ and the noise on the target, then condition on all labelled rows."""
        domains = drop_source_duplicates(domains).to_canonical()
        source_noise_variance = self._tune_kernel("nngp", domains.source, domains.pool_labelled(), rng)
        noise_variances = np.full(len(domains.source_names) + 1, source_noise_variance)
        self.correlation_ = 1.0
        if len(domains.target):
            source_posterior = self._condition_on_source_subset(domains.source, noise_variances, rng)
            domains = self._calibrate_source_labels(domains, source_posterior, TARGET)
            target = subsample_rows(domains.target, MAX_TARGET_TUNING_ROWS, rng)
            likelihood = make_embedding_likelihood(
                self.kernel_, self._apply_length_scales(target.X), self._label_scaler(target.y), source_posterior
            )
            log_noise_std = np.log(noise_variances[TARGET]) / 2
            prior_mean, prior_std = np.array([0.0, log_noise_std]), np.array([CORRELATION_PRIOR_STD, NOISE_PRIOR_STD])
            initial_points = [np.array([np.arctanh(correlation), log_noise_std]) for correlation in (0.96, -0.96)]
            if self.correlation is not None:  # a prior of negligible variance fixes λ
                prior_mean[0], prior_std[0], initial_points = np.arctanh(self.correlation * (1 - 1e-15)), 1e-12, []
            objective = make_correlation_objective(likelihood, self._amplitude, target.weight)
            theta = find_map_estimate(objective, prior_mean, prior_std, initial_points)
            self.correlation_ = float(np.tanh(theta[0]) if self.correlation is None else self.correlation)
            noise_variances[TARGET] = np.exp(2 * theta[1])
        self._fit_final_posterior(domains.pool_labelled(), noise_variances, rng)
