"""Tests of KLIEP's mixture solver."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from skda.reweighting._kliep import fit_mixture_weights


def test_fit_mixture_weights_converges_monotonically_to_slsqp_optimum():
    densities, sample_weights = np.random.default_rng(0).random((40, 8)) ** 3, np.full((1, 40), 1 / 40)

    def compute_loss(mixture):
        return -np.log(densities @ mixture).mean()

    reference = minimize(
        compute_loss,
        np.full(8, 1 / 8),
        method="SLSQP",
        bounds=[(0, 1)] * 8,
        constraints=LinearConstraint(np.ones(8), 1, 1),
        tol=1e-12,
    )
    losses = [
        compute_loss(fit_mixture_weights(densities, sample_weights, np.full((1, 8), 1 / 8), 1e-6, max_iter)[0][0])
        for max_iter in (1, 2, 5, 10, 5000)
    ]
    assert (np.diff(losses) <= 1e-12).all()
    assert losses[-1] == pytest.approx(reference.fun, abs=1e-6)
