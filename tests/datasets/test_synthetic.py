"""Tests of the synthetic transfer problems."""

import numpy as np
import pytest

from skda.datasets import make_curves


def test_make_curves_labels_match_formula():
    data = make_curves(noise=0)
    x = data.X[:, 0]
    assert data.y == pytest.approx(np.sin(20 * x) + data.curve * x**3)
    assert data.y_target[-1] == pytest.approx(np.sin(20) - 0.75)
