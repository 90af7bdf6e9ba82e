"""The conversion and the resampling of a target's spectral channels."""

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array

N_TAPS = 6  # of Lagrange interpolation; saved models depend on it


def _to_absorbance(reflectance: Array) -> Array:
    """Return -log10(reflectance), with NaN where `reflectance` is not positive."""
    return -np.log10(np.where(reflectance > 0, reflectance, np.nan))


def _to_reflectance(absorbance: Array) -> Array:
    """Return 10^-absorbance, limited to 1e10."""
    return 10 ** -np.maximum(absorbance, -10)


# By the name that saved models store and findings quote.
INTENSITY_CONVERSIONS: dict[str, Callable[[Array], Array]] = {
    "reflectance to absorbance": _to_absorbance,
    "percent reflectance to absorbance": lambda values: _to_absorbance(values / 100),
    "absorbance to reflectance": _to_reflectance,
    "absorbance to percent reflectance": lambda values: 100 * _to_reflectance(values),
}


def resample_channels(spectra: Array, indices: Array) -> Array:
    """Return `spectra`, of shape (n_rows, n_channels), at the fractional channel `indices`.

    Each value is that of the polynomial through the N_TAPS nearest channels, and is NaN if one of those is.
    """
    taps = np.arange(N_TAPS)
    first = np.clip(np.floor(indices).astype(int) - (N_TAPS // 2 - 1), 0, spectra.shape[1] - N_TAPS)
    distances, resampled = (indices - first)[:, None] - taps, np.zeros((len(spectra), len(indices)))
    for tap in taps:
        others = taps != tap
        resampled += spectra[:, first + tap] * np.prod(distances[:, others] / (tap - taps[others]), axis=1)
    return resampled
