"""Tests of the random number generator behind DenseNetwork's dropout."""

import numpy as np
from numpy.testing import assert_allclose

from skda.neural._engine.backend import tf
from skda.neural._engine.dense import _draw_uniform


def test_draw_uniform_is_uniform_and_uncorrelated_across_seeds():
    first, second = (_draw_uniform((100, 100), tf.constant(seed, tf.uint32)).numpy().ravel() for seed in (7, 8))
    assert_allclose(np.quantile(first, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.02)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
