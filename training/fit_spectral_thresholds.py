"""Fit the limits of ``skda.ensemble._calibration.spectra``: ``python -m training.fit_spectral_thresholds``.

The limits are the pair from a grid that detects most axis shifts of the training split, with no false positive on its
negative cases. Those are unshifted spectra, the same with a faulty channel or cell, and lagged time series. Error rates
are printed for both splits.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from skda._data.schema import Schema
from skda.ensemble._calibration.spectra import prepare_comparison
from skda.ensemble._graph.imputer import GaussianImputer

from .sampling import FAMILY_CYCLE, SPLITS, sample_task

N_TASKS = 400
TARGET_ROW_COUNTS = (5, 10, 200)
RATIO_GRID, MISMATCH_GRID = np.arange(1, 10) / 10, [1, 2, 3, 5, 10, 20, 50, 100]


def sample_lagged_series(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 48 lags of an autoregressive series with a daily cycle: a source table, and the rows of a later period."""
    series = 20 + lfilter([1], [1, -rng.choice([0.9, 0.97, 1])], rng.normal(size=700))
    series += rng.choice([0, 3, 10]) * np.sin(2 * np.pi * np.arange(700) / 24)
    lags = np.lib.stride_tricks.sliding_window_view(series[100:], 48)
    return pd.DataFrame(lags[:250]), rng.permutation(lags[300:])


def generate_cases(split: str, index: int) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Yield (case name, source table, target rows) from the spectral task numbered `index` of `split`."""
    task, rng = sample_task(split, index), np.random.default_rng([SPLITS.index(split), index, 1])
    spectra = task.X_target.to_numpy()
    changes = [change for change in ("axis shift", "reflectance") if change in task.description]
    yield " and ".join(changes) or "other changes", task.X, spectra
    if not changes:
        channel, amplitude = rng.integers(spectra.shape[1]), spectra.std() * 10 ** rng.uniform(-1.5, 1)
        noisy, spiked = spectra.copy(), spectra.copy()
        noisy[:, channel] += rng.normal(0, amplitude, len(spectra))
        spiked[0, channel] += amplitude
        yield "noisy channel", task.X, noisy
        yield "spike", task.X, spiked
        yield "lagged series", *sample_lagged_series(rng)


def evaluate_cases(split: str) -> pd.DataFrame:
    """Return, per case of `split` and row count, the shift estimate and the correction under the current limits."""
    records = []
    for index in range(FAMILY_CYCLE.index("spectra"), len(FAMILY_CYCLE) * N_TASKS, len(FAMILY_CYCLE)):
        for case, X, target_rows in generate_cases(split, index):
            schema, imputer = Schema.from_table(X), GaussianImputer.fit(X.to_numpy())
            for row_count in TARGET_ROW_COUNTS:
                record = {"case": case, "axis_shift": 0.0, "conversion": None}
                if prepared := prepare_comparison(schema, imputer, schema, target_rows[:row_count]):
                    comparison, spectra = prepared
                    record |= comparison.estimate_shift(spectra)._asdict()
                    record |= comparison.select_correction(spectra)._asdict()
                records.append(record)
    return pd.DataFrame(records)


def fit_limits(results: pd.DataFrame) -> tuple[float, float]:
    """Return the (ratio, mismatch) limits that detect most shifts in `results`, among those with no false positive."""
    is_positive, is_negative = results["case"] == "axis shift", ~results["case"].str.contains("axis shift|reflectance")

    def count_detections(limits: tuple[float, float]) -> int:
        is_detected = (results["mismatch_ratio"] < limits[0]) & (results["mismatch"] < limits[1])
        return -1 if is_detected[is_negative].any() else is_detected[is_positive].sum()

    return max(product(RATIO_GRID, MISMATCH_GRID), key=count_detections)


if __name__ == "__main__":
    results_by_split = {split: evaluate_cases(split) for split in SPLITS}
    print("MAX_MISMATCH_RATIO, MAX_MISMATCH = {}, {}".format(*fit_limits(results_by_split["training"])))
    for split_name, result in results_by_split.items():
        rates = pd.DataFrame({"resampled": result["axis_shift"] != 0, "converted": result["conversion"].notna()})
        table = rates.groupby(result["case"]).mean().round(3).assign(cases=result["case"].value_counts())
        print(f"\nRates on the {split_name} split, under the current limits\n{table}")
