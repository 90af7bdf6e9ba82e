"""DINO-INIT: the Gaussian process that is the infinite-width limit of DINO's network."""

from typing import NamedTuple

import numpy as np

from .._data.cv_groups import drop_source_duplicates
from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer
from .._utils.arrays import Array
from .._utils.parameters import draw_seed, make_rng, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..gaussian_process._estimator import MAX_TARGET_TUNING_ROWS
from ..gaussian_process._evidence import find_map_estimate, make_embedding_likelihood
from ..gaussian_process._posterior import MAX_EXACT_ROWS, Posterior
from ..gaussian_process._transfer import TransferGaussianProcess
from ..gaussian_process._tuning import subsample_rows
from ._basis import (
    BASIS_BIAS_STD,
    LOG_NOISE_STD,
    N_BASIS_ROWS,
    SHARED,
    TEMPERATURES,
    DomainBasis,
    draw_rows_by_domain,
    make_domain_objective,
)
from ._parameters import InitParameters
from ._priors import (
    CALIBRATED_PENALTY,
    UNCALIBRATED_PENALTY,
    Prior,
    make_noise_only_prior,
    make_source_priors,
    make_target_priors,
)

SOURCE_TUNING_ROWS = 500
UNIFORM_BETA_BIAS_STD = 1.0  # a uniform β transfers between domains only if their basis rows are correlated under K
MAX_PCA_ROWS = 1000  # per domain, for its principal axes


class CandidateFit(NamedTuple):
    """The parameters fitted under one hypothesis, and the score by which hypotheses are compared."""

    basis: DomainBasis
    domain_parameters: Array  # one row per domain
    label_scaler: Standardizer
    score: float  # the log marginal likelihood of the labels in their original units, minus the prior's penalty


def _find_dominant_source(domain_parameters: Array, source: Sample) -> int:
    """Return the code of the domain in `source` that has the largest absolute amplitude of the shared function."""
    return max(np.unique(source.domain), key=lambda code: abs(domain_parameters[code, SHARED]))


@register_public("skda.dino")
@with_parameters
class DINOProcess(InitParameters, TransferGaussianProcess):
    """The Gaussian process that ``DINORegressor(mode="init")`` fits and delegates to."""

    _domain_parameters: Array = store_as("domain_parameters", init=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit K, the source domains' parameters and the target's, in that order, and condition on all labels."""
        domains, self.n_iter_ = drop_source_duplicates(domains).to_canonical(), 1
        pooled, n_domains = domains.pool_labelled(), len(domains.source_names) + 1
        noise_variance = self._tune_kernel("nngp", domains.source, pooled, rng, by_domain=len(domains.target) > 0)
        if not len(domains.target):
            return self._fit_final_posterior(pooled, np.full(n_domains, noise_variance), rng)
        rows_by_domain = {
            code: self._apply_length_scales(X) for code, X in draw_rows_by_domain(domains, MAX_PCA_ROWS, rng).items()
        }
        source, target = (
            subsample_rows(domains.source, MAX_EXACT_ROWS, rng),
            subsample_rows(domains.target, MAX_TARGET_TUNING_ROWS, rng),
        )
        tuning_sample = subsample_rows(source, SOURCE_TUNING_ROWS, rng)
        source_fits = self._fit_source_parameters(rows_by_domain, tuning_sample, noise_variance, n_domains, rng)
        domains = self._fit_target_parameters(source_fits, domains, source, target)
        self.temperatures_ = self._domain_parameters[:, TEMPERATURES]
        self._fit_final_posterior(domains.pool_labelled(), self._get_domain_noise_variances(), rng)

    def _fit_target_parameters(
        self, source_fits: list[CandidateFit], domains: Domains, source: Sample, target: Sample
    ) -> Domains:
        """Fit the target's parameters under each hypothesis and each of `source_fits`, and apply the best result.

        Returns `domains`, with the source labels in the target's units if the best hypothesis is a calibrated one.
        """
        source_posteriors = [self._compute_source_posterior(fit, source) for fit in source_fits]
        self._apply_fit(source_fits[0])
        uncalibrated_scaler = self._label_scaler
        dominant_source = _find_dominant_source(self._domain_parameters, source)
        calibrated_domains = self._calibrate_source_labels(domains, source_posteriors[0], dominant_source)
        calibrated_scaler, target_fits = self._label_scaler, []
        include_free_beta = bool(np.ptp(source.y, axis=0).any())  # with constant labels, β has no function to modulate
        for source_fit, posterior in zip(source_fits, source_posteriors):
            parameters = source_fit.domain_parameters[_find_dominant_source(source_fit.domain_parameters, source)]
            priors = make_target_priors(parameters, self.added_terms, include_free_beta, self._amplitude)
            hypotheses = [(calibrated_scaler, prior) for prior in priors]
            if self.added_terms and source_fit is source_fits[0]:
                hypotheses += self._make_noise_only_hypotheses(parameters, uncalibrated_scaler, calibrated_scaler)
            for label_scaler, prior in hypotheses:
                self._apply_fit(source_fit._replace(label_scaler=label_scaler))
                target_fits.append(self._fit_with_prior(prior, target, posterior))
        self._apply_fit(max(target_fits, key=lambda fit: fit.score))
        if self._label_scaler is not uncalibrated_scaler:
            return calibrated_domains
        if self.calibrate:
            self.label_offset_ = np.zeros_like(uncalibrated_scaler.mean)
            self.label_gain_ = np.ones_like(uncalibrated_scaler.mean)
        return domains

    def _make_noise_only_hypotheses(
        self, source_parameters: Array, uncalibrated_scaler: Standardizer, calibrated_scaler: Standardizer
    ) -> list[tuple[Standardizer, Prior]]:
        """Return (label scaler, prior) pairs in which the target has the source's function and its own noise variance.

        The first pair leaves the labels uncalibrated. With ``calibrate``, a second pair calibrates them.
        """
        hypotheses = [(uncalibrated_scaler, make_noise_only_prior(source_parameters, 1.0, UNCALIBRATED_PENALTY))]
        if self.calibrate:
            factor = np.mean(self.label_gain_ * uncalibrated_scaler.scale * calibrated_scaler.inverse_scale)
            hypotheses.append((calibrated_scaler, make_noise_only_prior(source_parameters, factor, CALIBRATED_PENALTY)))
        return hypotheses

    def _fit_source_parameters(
        self,
        rows_by_domain: dict[int, Array],
        sample: Sample,
        noise_variance: float,
        n_domains: int,
        rng: np.random.Generator,
    ) -> list[CandidateFit]:
        """Return the fit of the source `sample` with a uniform β, followed by that with a local β if it scores higher.

        A β that fits the source better may transfer worse, so the final choice is made on the target labels.
        """
        priors = make_source_priors(np.log(noise_variance) / 2, n_domains > 2, self.added_terms, self._amplitude)
        seed, fits = draw_seed(rng), []
        for prior, bias_std in zip(priors, (UNIFORM_BETA_BIAS_STD, BASIS_BIAS_STD)):
            self.basis_ = DomainBasis.fit(rows_by_domain, N_BASIS_ROWS, self.depth, make_rng(seed), bias_std=bias_std)
            self._domain_parameters = np.tile(prior.mean, (n_domains, 1))
            fits.append(self._fit_with_prior(prior, sample))
        return fits if fits[1].score > fits[0].score else fits[:1]

    def _apply_fit(self, fit: CandidateFit) -> None:
        """Set the estimator's basis, domain parameters and label scaler to those of `fit`."""
        self.basis_, self._domain_parameters, self._label_scaler = fit.basis, fit.domain_parameters, fit.label_scaler

    def _fit_with_prior(self, prior: Prior, sample: Sample, source_posterior: Posterior | None = None) -> CandidateFit:
        """Return the MAP estimate under `prior` for the domains in `sample`, with the other domains' parameters fixed.

        The likelihood of `sample` is conditional on `source_posterior`, if that is given.
        """
        Z, free_domains, parameters = (
            self._apply_length_scales(sample.X),
            np.unique(sample.domain),
            self._domain_parameters.copy(),
        )
        evidence = make_embedding_likelihood(self.kernel_, Z, self._label_scaler(sample.y), source_posterior)
        objective = make_domain_objective(
            evidence, self.basis_, Z, sample, self._amplitude, self._domain_parameters, free_domains
        )
        n_free = len(free_domains)
        optimum = find_map_estimate(objective, np.tile(prior.mean, n_free), np.tile(prior.std, n_free), max_iter=20)
        parameters[free_domains] = optimum.reshape(n_free, -1)
        log_jacobian = len(sample) * np.log(self._label_scaler.scale + 1e-300).sum()  # of the label scaling
        score = objective(optimum)[0] - log_jacobian - prior.log_prior_penalty
        return CandidateFit(self.basis_, parameters, self._label_scaler, score)

    def _compute_source_posterior(self, fit: CandidateFit, source: Sample) -> Posterior:
        """Apply `fit` to the estimator, and return the posterior given the labels of `source`."""
        self._apply_fit(fit)
        return self._condition_on_sample(source, self._get_domain_noise_variances())

    def _get_domain_noise_variances(self) -> Array:
        """Return the noise variance of each domain, in standardised labels."""
        return np.exp(2 * self._domain_parameters[:, LOG_NOISE_STD])

    def _embed_domains(self, Z: Array, domain: Array) -> Array:
        """Return the embeddings of `Z` under `basis_`, or the base class's if no basis has been fitted."""
        if not hasattr(self, "basis_"):
            return super()._embed_domains(Z, domain)
        return self.basis_.compute_embeddings(self.basis_.compute_queries(Z, domain), domain, self._domain_parameters)[
            0
        ]
