"""Synthetic spectra for the calibration tests."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def simulate_spectra():
    """A function that returns a frame of spectra on the wavelengths `grid`, for `concentrations` of shape (n, 4).

    The target instrument adds a wavelength shift, a scale, an offset and a baseline that varies between rows.
    """

    def simulate_spectra(concentrations, grid, rng, is_target_instrument=False):
        peaks = np.exp(-(((grid + 4 * is_target_instrument - np.linspace(1200, 1800, 4)[:, None]) / 90) ** 2))
        values = concentrations @ peaks + 0.002 * rng.normal(size=(len(concentrations), len(grid)))
        if is_target_instrument:
            values = 1.1 * values + 0.3 + rng.normal(size=(len(concentrations), 1)) * np.sin(grid / 150)
        return pd.DataFrame(values, columns=[f"{wavelength:g} nm" for wavelength in grid])

    return simulate_spectra
