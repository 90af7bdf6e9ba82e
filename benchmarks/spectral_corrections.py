"""Rates of the default's spectral corrections on real spectra, unchanged and with an injected change.

Each domain of each data set is the target in turn. The source is the other samples of the same instrument.
"""

import warnings

import numpy as np
import pandas as pd
from common import create_parser
from joblib import Parallel, delayed
from scipy.interpolate import CubicSpline

from skda import AutoTransferRegressor

DATA_SETS = ["corn_nir", "tablet_nir", "cassava_nir", "leaf_nitrogen"]
TARGET_ROW_COUNTS = (5, 10, 200)
SHIFT_IN_CHANNELS = 1.5


def inject_changes(spectra, data_set):
    """Return the target's `spectra` under each condition. The leaf spectra are percent reflectance."""
    channels = np.arange(spectra.shape[1])
    return {
        "unchanged": spectra,
        "axis shift": CubicSpline(channels, spectra, axis=1)(np.minimum(channels + SHIFT_IN_CHANNELS, channels[-1])),
        "other intensity": -np.log10(spectra / 100) if data_set == "leaf_nitrogen" else 10**-spectra,
    }


def evaluate_domain(path, domain):
    """Return one record per condition, row count and draw, with `domain` of the data set at `path` as the target."""
    warnings.simplefilter("ignore")
    file = np.load(path)
    X, y = file["X"].astype(float), file["y"].reshape(len(file["X"]), -1)[:, 0].astype(float)
    is_target = file["domain"] == domain
    is_source = ~is_target
    if "sample_id" in file:  # the domains are instruments, which may really differ
        is_held_out = np.unique(file["sample_id"], return_inverse=True)[1] % 3 == 0
        is_source, is_target = is_target & ~is_held_out, is_target & is_held_out
    source_model, records = AutoTransferRegressor().fit(X[is_source], y[is_source]), []
    for condition, X_target in inject_changes(X[is_target], path.stem).items():
        for row_count in TARGET_ROW_COUNTS:
            for seed in range(3 if row_count < len(X_target) else 1):
                model = source_model.adapt(np.random.default_rng(seed).permutation(X_target)[:row_count])
                report = model.report()
                records.append(
                    {
                        "condition": condition,
                        "resampled": "were resampled" in report,
                        "converted": "were converted" in report,
                        "error": np.mean((model.predict(X_target) - y[is_target]) ** 2) / y.var(),
                    }
                )
    return records


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    paths = [options.data_directory / "data" / f"{name}.npz" for name in DATA_SETS]
    jobs = [delayed(evaluate_domain)(path, domain) for path in paths for domain in np.unique(np.load(path)["domain"])]
    results = pd.DataFrame([record for records in Parallel(options.jobs)(jobs) for record in records])
    summary = results.groupby("condition", sort=False).agg(
        cases=("error", "size"),
        resampled=("resampled", "mean"),
        converted=("converted", "mean"),
        error=("error", lambda errors: np.exp(np.log(errors).mean())),
    )
    print(summary.round(3).to_string())
