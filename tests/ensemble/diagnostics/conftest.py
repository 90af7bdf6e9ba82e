"""An oracle for the beta-binomial tests of ``check``."""

import numpy as np
import pytest


@pytest.fixture
def compute_beta_binomial_tail():
    """A function that returns P(K >= count) for K ~ BetaBinomial(n_trials, alpha, beta), without SciPy.

    It sums over the paths of a Pólya urn: after k successes in n trials, the next trial succeeds with probability
    (alpha + k) / (alpha + beta + n).
    """

    def compute_beta_binomial_tail(count, n_trials, alpha, beta):
        pmf = np.ones(1)
        for trial in range(n_trials):
            success_probability = (alpha + np.arange(trial + 1)) / (alpha + beta + trial)
            pmf = np.append(pmf * (1 - success_probability), 0) + np.append(0, pmf * success_probability)
        return pmf[count:].sum()

    return compute_beta_binomial_tail
