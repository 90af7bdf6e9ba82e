"""Absorbance spectra of mixtures under the Beer-Lambert law, measured on two instruments."""

import numpy as np
import pandas as pd

from ..task import Task
from .functions import draw_log_uniform

N_TARGET_ROWS = 220
N_STANDARDS = 10
CHANGE_PROBABILITIES = {"axis shift": 0.4, "broadening": 0.3, "gain": 0.5, "baseline": 0.5, "reflectance": 0.15}


def sample_task(rng: np.random.Generator) -> Task:
    """Return the task of predicting one concentration. The target's instrument has a random subset of the changes."""
    n_source, n_constituents, n_channels = (
        int(draw_log_uniform(rng, 100, 500)),
        rng.integers(3, 13),
        rng.integers(60, 250),
    )
    step = rng.choice([2.0, 4.0, 5.0])
    wavelengths = 1000 + step * np.arange(n_channels)
    position = np.linspace(-1, 1, n_channels)
    centres = rng.uniform(wavelengths[0], wavelengths[-1], (n_constituents, 4, 1))
    widths, heights = step * rng.uniform(2, 12, centres.shape), rng.uniform(0.05, 0.4, centres.shape)
    noise_std, scatter_std = draw_log_uniform(rng, 5e-4, 1e-2), rng.choice([0, 0.01, 0.05])

    changes = [name for name, probability in CHANGE_PROBABILITIES.items() if rng.random() < probability]
    shift = step * rng.uniform(-2, 2) if "axis shift" in changes else 0.0
    broadening = step * rng.uniform(0.5, 2) if "broadening" in changes else 0.0
    gain = np.exp(np.polyval(rng.normal(0, 0.05, 3), position)) if "gain" in changes else 1.0
    baseline = np.polyval(rng.normal(0, 0.04, 3), position) if "baseline" in changes else 0.0

    def measure_spectra(concentrations: np.ndarray, is_target: bool) -> pd.DataFrame:
        axis, band_widths = (wavelengths + shift, np.hypot(widths, broadening)) if is_target else (wavelengths, widths)
        pure = (heights * widths / band_widths * np.exp(-(((axis - centres) / band_widths) ** 2) / 2)).sum(axis=1)
        path_length, offset = rng.normal(0, scatter_std, (2, len(concentrations), 1))
        spectra = np.exp(path_length) * (concentrations @ pure) + offset
        spectra = (gain * spectra + baseline if is_target else spectra) + rng.normal(0, noise_std, spectra.shape)
        return pd.DataFrame(10**-spectra if is_target and "reflectance" in changes else spectra, columns=wavelengths)

    source, target, standards = (
        rng.uniform(0.1, 1, (n, n_constituents)) for n in (n_source, N_TARGET_ROWS, N_STANDARDS)
    )
    if rng.random() < 0.5:  # the samples differ too, so the mean spectra differ without any change of instrument
        target *= np.exp(rng.normal(0, 0.2, n_constituents))
        changes.append("other composition")
    has_standards, label_noise_std = rng.random() < 0.3, rng.choice([0, 0.01, 0.04])
    return Task(
        measure_spectra(source, False),
        source[:, 0] + rng.normal(0, label_noise_std, n_source),
        measure_spectra(target, True),
        target[:, 0] + rng.normal(0, label_noise_std, N_TARGET_ROWS),
        description=", ".join([f"{n_channels} channels", *changes, *(["standards"] if has_standards else [])]),
        standards=(measure_spectra(standards, False), measure_spectra(standards, True)) if has_standards else None,
    )
