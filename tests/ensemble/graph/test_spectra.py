import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skda.ensemble._graph.spectra import INTENSITY_CONVERSIONS, resample_channels


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6), st.lists(st.floats(0, 11), min_size=1, max_size=5))
def test_resample_channels_is_exact_for_quintic_polynomials(coefficients, indices):
    spectrum = np.polyval(coefficients, np.arange(12) / 6 - 1)
    expected = np.polyval(coefficients, np.array(indices) / 6 - 1)
    assert_allclose(resample_channels(spectrum[None], np.array(indices))[0], expected, atol=1e-10)


def test_intensity_conversions_match_their_definitions():
    assert_allclose(INTENSITY_CONVERSIONS["reflectance to absorbance"](np.array([0.01, 0, -1])), [2, np.nan, np.nan])
    assert_allclose(INTENSITY_CONVERSIONS["percent reflectance to absorbance"](np.array([10.0])), 1)
    assert_allclose(INTENSITY_CONVERSIONS["absorbance to reflectance"](np.array([2.0])), 0.01)
    assert_allclose(INTENSITY_CONVERSIONS["absorbance to percent reflectance"](np.array([1.0])), 10)
