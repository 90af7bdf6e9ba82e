"""Target tables whose columns differ from the source's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skda import AutoTransferRegressor


@pytest.mark.parametrize(
    "container", [pd.DataFrame, lambda frame: pl.DataFrame(frame.to_dict("list"))], ids=["pandas", "polars"]
)
def test_adapt_supports_added_and_absent_columns(dataset, container):
    rng = np.random.default_rng(0)
    X_target = dataset.X_target.drop(columns="heat")
    X_target = X_target.assign(wind=rng.normal(size=400), shift=rng.choice(["day", "night"], 400))
    y_target = dataset.y_target + 2 * X_target["wind"].to_numpy() + 3 * (X_target["shift"] == "day").to_numpy()
    with pytest.warns(UserWarning, match="lacks column 'heat'"):
        model = dataset.adapt_model(container(X_target), y_target, n_labels=30)
    assert list(model.feature_names_in_) == list(X_target.columns)
    assert dataset.compute_mse(model, container(X_target), y_target) < 0.3
    with pytest.raises(ValueError, match=r"lacks \['wind', 'shift'\] and has the unknown \['heat'\]"):
        model.predict(dataset.X_target)


@pytest.mark.filterwarnings("error")
def test_target_only_column_supports_missing_values(dataset):
    wind = np.random.default_rng(0).normal(size=400)
    X_target = dataset.X_target.assign(wind=np.where(np.arange(400) % 4, wind, np.nan))
    y_target, has_wind = dataset.y_target + 2 * wind, X_target["wind"].notna().to_numpy()
    model = dataset.adapt_model(X_target, y_target, n_labels=40)
    assert dataset.compute_mse(model, X_target[has_wind], y_target[has_wind]) < 0.3
    assert dataset.compute_coverage(model, X_target.assign(wind=np.nan), y_target) > 0.75


def test_spectrum_is_interpolated_beside_non_spectral_column(simulate_spectra):
    rng = np.random.default_rng(0)
    concentrations, heat = rng.uniform(1, 2, (200, 4)), rng.normal(size=200)
    grids = np.arange(1100, 1900, 10), np.arange(1103, 1900, 17)
    X, X_target = (simulate_spectra(concentrations, grid, rng).assign(heat=heat) for grid in grids)
    y = concentrations[:, 1] + heat / 3
    model = AutoTransferRegressor().fit(X[:100], y[:100]).adapt(X_target[100:])
    assert model.score(X_target[100:], y[100:]) > 0.95
    assert "47 channels of X_target were interpolated to the 80 of X" in model.report()
