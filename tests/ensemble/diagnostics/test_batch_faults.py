"""Faults that leave each column's distribution plausible, or that affect only part of a batch."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skda import AutoTransferRegressor
from skda.ensemble._diagnostics.batch_faults import is_count_excessive

POSITION = np.linspace(0, 1, 200)
FAULTS = {  # the columns that may be named, and the fault
    "offset of one std": ({"heat", "draft"}, lambda X: X.assign(draft=X["draft"] + 1)),
    "swap": ({"heat", "draft"}, lambda X: X.assign(draft=X["load"] - 2, load=X["draft"] + 2)),
    "late unit change": ({"flow"}, lambda X: X.assign(flow=X["flow"] * np.where(POSITION > 0.9, 1000, 1))),
    "dropouts": ({"load"}, lambda X: X.assign(load=X["load"].mask(X.index % 5 == 0, 0))),
    "stuck category": ({"crew"}, lambda X: X.assign(crew="red")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_check_detects_fault_and_names_column(dataset, rng, fault):
    X, (names, inject_fault) = dataset.X_target.assign(crew=rng.choice(["red", "blue"], 400)), FAULTS[fault]
    model = dataset.adapt_model(X[:200], dataset.y_target[:200])
    result = model.check(inject_fault(X[200:]))
    assert not result.holds
    assert set() < set(result.columns) <= names
    assert model.check(X[200:]).holds


def test_category_that_changes_rarely_may_be_constant(dataset):
    X = dataset.X_target.assign(season=np.repeat(["winter", "spring", "summer", "autumn"], 100))
    assert dataset.adapt_model(X).check(X[:30]).holds


def test_check_fails_for_many_outlier_rows_and_holds_for_few(dataset):
    model, X = dataset.adapt_model(), dataset.X_target
    for fraction, holds in (0.02, True), (0.2, False):
        is_faulty = np.arange(400) < 400 * fraction
        result = model.check(X.assign(draft=X["draft"] + 2.5 * is_faulty))
        assert result.holds is holds
        assert_array_equal(result.unfamiliar, result.outlier_scores > 1)
        assert result.outlier_scores[is_faulty].min() > np.quantile(result.outlier_scores[~is_faulty], 0.99)


def make_band(centre):
    """Return an absorption band over 60 channels."""
    return np.exp(-(((np.arange(60) - centre) / 4) ** 2))


def draw_spectra(rng, n_rows):
    """Return mixtures of three bands, and the concentration of the first."""
    concentrations = rng.gamma(8, size=(n_rows, 3))
    return concentrations @ [make_band(centre) for centre in (12, 20, 45)] + rng.normal(
        0, 0.02, (n_rows, 60)
    ), concentrations[:, 0]


def test_extra_band_is_detected_and_standards_alone_flag_few_clean_rows(rng):
    source_model, (X, y) = AutoTransferRegressor().fit(*draw_spectra(rng, 150)), draw_spectra(rng, 120)
    assert not source_model.adapt(X[:20], y[:20]).check(X[20:] + 0.5 * make_band(32)).holds
    X_new = X * np.linspace(0.9, 1.2, 60) + rng.normal(0, 0.1, X.shape) + rng.normal(0, 0.3, (120, 1))
    result = source_model.adapt(standards=(X[:10], X_new[:10])).check(X_new[10:])
    assert result.holds
    assert result.unfamiliar.mean() < 0.05


def test_count_p_value_matches_beta_binomial_sum(compute_beta_binomial_tail):
    p_value = compute_beta_binomial_tail(9, 20, 0.1 * 50 + 1, 0.9 * 50)
    assert is_count_excessive(np.array(9), 20, 0.1, 50, p_value * (1 + 1e-7)).item()
    assert not is_count_excessive(np.array(9), 20, 0.1, 50, p_value * (1 - 1e-7)).item()
