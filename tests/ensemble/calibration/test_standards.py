"""Calibration transfer with standards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.ensemble._calibration.standards import fit_paired_calibration
from skda.ensemble._graph.imputer import GaussianImputer

SOURCE_GRID = np.arange(1100, 1900, 10)


def test_paired_calibration_matches_wiener_filter(monkeypatch, rng):
    monkeypatch.setattr("skda.ensemble._calibration.standards.LOG_SCALE_TOLERANCE", 1e6)  # every scale is then 1
    X = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6))
    differences, imputer = 3 + rng.normal(size=(4, 6)), GaussianImputer.fit(X)
    covariance = imputer.loadings @ imputer.loadings.T + imputer.noise_variance * np.eye(6)
    covariance *= np.outer(imputer.scale, imputer.scale)
    centred = X[10:15] - imputer.mean - differences.mean(axis=0)
    expected = imputer.mean + centred @ np.linalg.solve(covariance + np.cov(differences.T), covariance)
    calibration = fit_paired_calibration(X[:4], X[:4] + differences, imputer.mean, imputer)
    assert_allclose(calibration(X[10:15]), expected, atol=1e-6)


@pytest.mark.parametrize("target_grid", [SOURCE_GRID, np.arange(1143, 1860, 17)], ids=["same", "other"])
@pytest.mark.parametrize("estimator", [None, PLSRegression(4)], ids=repr)
def test_standards_transfer_calibration_without_labels(simulate_spectra, target_grid, estimator):
    rng = np.random.default_rng(0)
    concentrations = rng.uniform(1, 2, (320, 4))
    y = concentrations[:, 1] + 0.02 * rng.normal(size=320)
    X = simulate_spectra(concentrations, SOURCE_GRID, rng)
    X_target = simulate_spectra(concentrations, target_grid, rng, is_target_instrument=True)
    source_model, is_covered = ResidualTransferRegressor(estimator).fit(X[:80], y[:80]), []
    X_test, y_test = X_target[160:], y[160:]
    for start in range(80, 120, 8):
        standards = X[start : start + 8], X_target[start : start + 8]
        model = source_model.adapt(None if start == 80 else X_target[:0], standards=standards)
        assert model.score(X_test, y_test) > 0.9
        low, high = model.predict_interval(X_test).T
        is_covered.append((low < y_test) & (y_test < high))
    assert np.mean(is_covered) > 0.8
    assert source_model.adapt(X_target[120:132], y[120:132] + 1, standards=standards).score(X_test, y_test + 1) > 0.95
    assert source_model.adapt(X_target[120:160], y[120:160]).score(X_test, y_test) > 0.8


def test_labels_of_standards_do_not_reduce_coverage(simulate_spectra):
    rng = np.random.default_rng(0)
    concentrations = rng.uniform(1, 2, (200, 4))
    X, y = simulate_spectra(concentrations, SOURCE_GRID, rng), concentrations[:, 1]
    X_target = simulate_spectra(concentrations, SOURCE_GRID, rng, is_target_instrument=True)
    source_model, is_covered = AutoTransferRegressor().fit(X[:80], y[:80]), []
    for rows in np.arange(40).reshape(5, 8):
        model = source_model.adapt(X_target.iloc[rows], y[rows], standards=(X.iloc[rows], X_target.iloc[rows]))
        low, high = model.predict_interval(X_target[80:]).T
        is_covered.append((low < y[80:]) & (y[80:] < high))
    assert np.mean(is_covered) > 0.85


def test_standards_are_routed_through_pipeline(dataset):
    X, y, X_target = dataset.X[:80], dataset.y[:80], dataset.X_target
    pipeline = make_pipeline(StandardScaler(), AutoTransferRegressor())
    pipeline.fit(X, y, autotransferregressor__standards=(X_target[:6], X_target[:6] * 1.5))
    assert pipeline.score(X_target * 1.5, AutoTransferRegressor().fit(X, y).predict(X_target)) > 0.99


def test_swapped_permuted_or_absent_standards_raise_value_error(simulate_spectra):
    rng = np.random.default_rng(0)
    concentrations = rng.uniform(1, 2, (100, 4))
    X, y = simulate_spectra(concentrations, SOURCE_GRID, rng), concentrations[:, 1]
    X_target = simulate_spectra(concentrations, SOURCE_GRID, rng) * 1.1 + 0.3
    source_model, rows = AutoTransferRegressor().fit(X[:60], y[:60]), np.arange(60, 68)
    assert source_model.adapt(standards=(X.iloc[rows], X_target.iloc[rows])).score(X_target[68:], y[68:]) > 0.95
    with pytest.raises(ValueError, match=r"Pass standards=\(X_old, X_new\)"):
        source_model.adapt(standards=(X_target.iloc[rows], X.iloc[rows]))
    with pytest.raises(ValueError, match=r"Pass standards=\(X_old, X_new\)"):
        source_model.adapt(X_target.iloc[:, ::2], standards=(X_target.iloc[rows, ::2], X.iloc[rows]))
    with pytest.raises(ValueError, match="same order: row"):
        source_model.adapt(standards=(X.iloc[rows], X_target.iloc[np.roll(rows, 1)].reset_index(drop=True)))
    with pytest.raises(ValueError, match="nothing to adapt to"):
        source_model.adapt()
