"""DINO-INIT's priors on the kernel parameters of a domain. Each prior is one hypothesis about that domain."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from ._basis import LOG_EMBEDDING_SCALE, LOG_NOISE_STD, LOG_PRIVATE, N_PRINCIPAL_AXES, SHARED, TEMPERATURES

FIXED_STD = 1e-6  # a prior standard deviation that fixes a parameter at its mean
LOG_ZERO = -20.0  # the log amplitude that removes a term from the kernel


class DomainParameters(NamedTuple):
    """The kernel parameters of one domain, or their prior means or standard deviations."""

    shared: float  # the amplitude of the function that all domains share
    log_private: float  # the log amplitude of the domain-specific function
    log_embedding_scale: float  # the log amplitude of DINO's embedding term, Σ_i β_i(x) K(·, z_i)
    log_noise_std: float
    temperature: float  # per principal axis: at 0, β is uniform; at 1, it concentrates on a row's neighbours

    def to_array(self) -> Array:
        """Return a row of the parameter table, with `temperature` repeated for each principal axis."""
        return np.array([*self[:-1], *[self.temperature] * N_PRINCIPAL_AXES])


class Prior(NamedTuple):
    """An independent normal prior on a row of the parameter table."""

    mean: Array
    std: Array
    log_prior_penalty: float = 0.0  # subtracted from the log marginal likelihood when hypotheses are compared

    def remove_added_terms(self) -> Prior:
        """Return a copy that fixes the amplitudes of the shared and the domain-specific function at zero."""
        mean, std = self.mean.copy(), self.std.copy()
        mean[[SHARED, LOG_PRIVATE]], std[[SHARED, LOG_PRIVATE]] = (0.0, LOG_ZERO), FIXED_STD
        return Prior(mean, std, self.log_prior_penalty)


WIDE_STD = DomainParameters(shared=0.5, log_private=2.0, log_embedding_scale=1.0, log_noise_std=1.0, temperature=0.5)
# A single source needs no domain-specific function, and its amplitude is that of K.
SINGLE_SOURCE_STD = DomainParameters(
    shared=0.01, log_private=0.01, log_embedding_scale=0.01, log_noise_std=0.5, temperature=0.3
)
MULTI_SOURCE_STD = DomainParameters(
    shared=0.6, log_private=2.0, log_embedding_scale=0.5, log_noise_std=1.0, temperature=0.3
)
# The target's default prior is narrow and centred on the source's parameters, which are fitted to many more labels.
TARGET_STD = DomainParameters(shared=0.3, log_private=2.0, log_embedding_scale=0.5, log_noise_std=1.0, temperature=0.1)
TARGET_LOG_PRIVATE = -2.0
# Alternative: the target is far noisier than the source, and less similar to it.
NOISY_TARGET_STD = TARGET_STD._replace(shared=1.0, log_private=1.0, log_embedding_scale=1.0)
NOISY_MIN_LOG_NOISE_STD, NOISY_PENALTY = -0.5, 3.0
# Alternative: the target differs only in its noise, with or without calibration. These hypotheses have fewer free
# parameters and negative penalties: few labels cannot separate noise from a target-specific function, and fitting
# noise increases the error more.
NOISE_ONLY_STD = DomainParameters(
    shared=FIXED_STD, log_private=FIXED_STD, log_embedding_scale=FIXED_STD, log_noise_std=1.5, temperature=FIXED_STD
)
UNCALIBRATED_PENALTY, CALIBRATED_PENALTY = -3.0, -1.0
SIGN_FLIP_PENALTY = 6.0  # ten labels can correlate negatively with the source by chance
WIDE_PRIOR_PENALTY = 8.0  # a weakly constrained β can fit few labels by chance
LOCAL_BETA_PENALTY = 8.0


def make_local_beta_prior(log_noise_std: float) -> Prior:
    """Return the prior in which the embedding term dominates, and β concentrates on each row's neighbours."""
    mean = DomainParameters(
        shared=0.3, log_private=-3.0, log_embedding_scale=0.0, log_noise_std=log_noise_std, temperature=1.0
    )
    return Prior(mean.to_array(), WIDE_STD._replace(temperature=0.3).to_array(), LOCAL_BETA_PENALTY)


def make_source_priors(log_noise_std: float, is_multi_source: bool, added_terms: bool, amplitude: float) -> list[Prior]:
    """Return the two priors for a source domain: one centred on a uniform β, and one on a local β.

    `log_noise_std` and `amplitude` are those of the Gaussian process fitted with K alone.
    """
    uniform_mean = DomainParameters(
        shared=1.0,
        log_private=-2.5 if is_multi_source else -8.0,
        # The embedding term starts small relative to the labels, even if a nearly linear K has a large amplitude.
        log_embedding_scale=-2.0 - np.log(max(amplitude, 1)),
        log_noise_std=log_noise_std,
        temperature=0.0,
    )
    local_prior = make_local_beta_prior(log_noise_std)
    if added_terms:
        std = MULTI_SOURCE_STD if is_multi_source else SINGLE_SOURCE_STD
        return [Prior(uniform_mean.to_array(), std.to_array()), local_prior]
    uniform_prior = Prior(uniform_mean._replace(log_embedding_scale=0.0).to_array(), MULTI_SOURCE_STD.to_array())
    return [uniform_prior.remove_added_terms(), local_prior.remove_added_terms()]


def make_noise_only_prior(source_parameters: Array, factor: float, log_prior_penalty: float) -> Prior:
    """Return the target prior in which only the noise is free.

    The target's function is `factor` times that of `source_parameters`, with a uniform β and no domain-specific term.
    """
    mean = source_parameters.copy()
    mean[SHARED] = factor * source_parameters[SHARED]
    mean[LOG_EMBEDDING_SCALE] = source_parameters[LOG_EMBEDDING_SCALE] + np.log(abs(factor) + 1e-9)
    mean[LOG_PRIVATE], mean[TEMPERATURES] = LOG_ZERO, 0.0
    return Prior(mean, NOISE_ONLY_STD.to_array(), log_prior_penalty)


def make_target_priors(
    source_parameters: Array, added_terms: bool, include_free_beta: bool, amplitude: float
) -> list[Prior]:
    """Return the candidate priors for the target, given the dominant source's parameters and the `amplitude` of K.

    They are a narrow prior around `source_parameters`, a noisy variant, a wide and a local-β prior if
    `include_free_beta`, and a variant with the opposite sign if `added_terms`.
    """
    # The temperatures' std shrinks as the embedding term grows. Otherwise eight of them would overfit ten labels.
    temperature_std = TARGET_STD.temperature / max(amplitude * np.exp(source_parameters[LOG_EMBEDDING_SCALE]), 1)
    narrow_std, noisy_std = (
        std._replace(temperature=temperature_std).to_array() for std in (TARGET_STD, NOISY_TARGET_STD)
    )
    narrow_mean = source_parameters.copy()
    narrow_mean[LOG_PRIVATE] = TARGET_LOG_PRIVATE
    narrow_mean[TEMPERATURES] = source_parameters[TEMPERATURES].mean()  # the target has different principal axes
    flipped_mean, wide_mean, noisy_mean = narrow_mean.copy(), narrow_mean.copy(), narrow_mean.copy()
    flipped_mean[SHARED] = -narrow_mean[SHARED]
    wide_mean[LOG_EMBEDDING_SCALE] = 0.0
    noisy_mean[LOG_NOISE_STD] = max(narrow_mean[LOG_NOISE_STD], NOISY_MIN_LOG_NOISE_STD)
    priors = [Prior(narrow_mean, narrow_std), Prior(noisy_mean, noisy_std, NOISY_PENALTY)]
    if include_free_beta:
        priors.append(Prior(wide_mean, WIDE_STD.to_array(), WIDE_PRIOR_PENALTY))
        priors.append(make_local_beta_prior(source_parameters[LOG_NOISE_STD]))
    if added_terms:
        return [*priors, Prior(flipped_mean, narrow_std, SIGN_FLIP_PENALTY)]
    return [prior.remove_added_terms() for prior in priors]
