"""The objective of the hyperparameters of the source's Gaussian process."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from skda._data.domains import Sample
from skda.ensemble._source.kernel_tuning import TuningProblem


def test_objective_gradient_matches_finite_differences(rng):
    sample = Sample.from_arrays(rng.normal(size=(30, 4)), rng.normal(size=(30, 2)), rng.uniform(0.5, 2, 30))
    objective = TuningProblem(sample, np.array([True, False, True, False])).make_objective(slice(None))
    parameters = rng.normal(0, 0.5, 9)
    assert_allclose(objective(parameters)[1], approx_fprime(parameters, lambda x: objective(x)[0], 1e-7), atol=1e-3)
