"""Invalid or degenerate input gives finite, bounded predictions, or an error that names the argument."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

import skda


def replace_first(array, value):
    """Return a copy of `array` whose first element is `value`."""
    array = array.copy()
    array.flat[0] = value
    return array


def test_invalid_argument_error_contains_argument_name(estimator, data, fit_clone):
    frame, ones = pd.DataFrame(data.X, columns=list("abc")), np.ones(60)
    cases = [
        ("X", {"X": replace_first(data.X, np.inf)}),
        ("X_target", {"X_target": replace_first(data.X_target, np.inf)}),
        ("X", {"X": data.X[:0], "y": data.y[:0]}),
        ("X_target", {"X_target": data.X_target[:0], "y_target": data.y_target[:0]}),
        ("X_target", {"X_target": data.X_target[:, :2]}),
        ("X_target", {"X_target": data.X_target[:, 0]}),
        ("X_target", {"X_target": None}),
        ("X_target", {"X": frame, "X_target": pd.DataFrame(data.X_target, columns=list("def"))}),
        ("X_target", {"X": pd.DataFrame(data.X), "X_target": pd.DataFrame(data.X_target, columns=[3, 4, 5])}),
        ("y", {"y": replace_first(data.y, np.nan)}),
        ("y", {"y": replace_first(data.y, np.inf)}),
        ("y", {"y": data.y[1:]}),
        ("y", {"y": ["high"] * 60}),
        ("y_target", {"y_target": replace_first(data.y_target, np.inf)}),
        ("y_target", {"y_target": data.y_target[:12]}),
        ("y_target", {"y_target": np.c_[data.y_target, data.y_target]}),
        ("source_domain", {"source_domain": ["a"]}),
        ("source_domain", {"source_domain": [None] + ["a"] * 59}),
        ("source_domain", {"source_domain": [np.nan] + ["a"] * 59}),
        ("source_domain", {"source_domain": replace_first(ones, np.nan)}),
        *(
            ("sample_weight", {"sample_weight": weight})
            for weight in (replace_first(ones, np.nan), replace_first(ones, -1), 0 * ones, ones[1:])
        ),
    ]
    if not hasattr(estimator, "adapt"):
        cases += [
            (
                "y_target",
                {"y": np.c_[data.y, data.y], "y_target": replace_first(np.c_[data.y_target, data.y_target], np.nan)},
            )
        ]
    if not get_tags(estimator).input_tags.allow_nan:
        cases += [
            ("X", {"X": replace_first(data.X, np.nan)}),
            ("X_target", {"X_target": replace_first(data.X_target, np.nan)}),
        ]
    for name, overrides in cases:
        with pytest.raises(ValueError, match=rf"\b{name}\b"):
            fit_clone(estimator, **overrides)


def test_invalid_parameter_error_contains_parameter_name(estimator, fit_clone):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=f"^{name} must be"):
            fit_clone(clone(estimator).set_params(**{name: -3.5}))


def test_failed_fit_leaves_estimator_unfitted(estimator, data):
    with pytest.raises(ValueError, match="y_target"):
        estimator.fit(data.X, data.y).fit(data.X, data.y, X_target=data.X_target, y_target=[1])
    with pytest.raises(NotFittedError):
        estimator.predict(data.X)


def test_degenerate_data_give_bounded_predictions(estimator, data, fit_clone):
    X, y, X_target, y_target = data.X, data.y, data.X_target, data.y_target
    cases = {
        "one source row": {"X": X[:1], "y": y[:1]},
        "one label": {"X_target": X_target[:1], "y_target": y_target[:1]},
        "one row each": {"X": X[:1], "y": y[:1], "X_target": X_target[:1], "y_target": y_target[:1]},
        "constant features": {"X": 0 * X + 1, "X_target": 0 * X_target + 1},
        "constant source labels": {"y": 0 * y},
        "constant target labels": {"y_target": 0 * y_target},
        "equal rows": {"X": 0 * X, "y": 0 * y, "X_target": 0 * X_target, "y_target": 0 * y_target},
        "duplicated rows": {"X": np.tile(X[:6], (10, 1))},
        "equal domains": {"X_target": X, "y_target": y},
        "no overlap": {"X_target": X_target + 1000},
        "large offset": {"X": X / 1000 + 1e8, "X_target": X_target / 1000 + 1e8},
        "booleans": {"X": X > 0, "X_target": X_target > 0},
        "tiny weights": {"sample_weight": np.geomspace(1e-200, 1e-9, 60)},
    }
    for name, overrides in cases.items():
        predicted = fit_clone(estimator, **overrides).predict(overrides.get("X_target", X_target))
        assert abs(predicted).max() < 30, name


def test_constant_labels_give_constant_predictions(estimator, data, fit_clone):
    assert_allclose(fit_clone(estimator, y=0 * data.y - 1, y_target=0 * data.y_target - 1).predict(data.X_test), -1)


def test_fit_supports_more_features_than_rows(estimator):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(60, 2))
    X, y = latent @ rng.normal(size=(2, 64)) + 0.1 * rng.normal(size=(60, 64)), latent[:, 0]
    assert estimator.fit(X[:30], y[:30], X_target=X[30:45], y_target=y[30:45]).score(X[45:], y[45:]) > 0.5


def test_sentinel_raises_value_error_or_is_treated_as_missing(estimator, data, fit_clone):
    X, X_target, X_test = (pd.DataFrame(rows, columns=list("abc")) for rows in (data.X, data.X_target, data.X_test))
    cases = {
        "y contains (the sentinel or outlier )?-9999": {"y": replace_first(data.y, -9999)},
        "y_target contains (the sentinel )?-999": {"y_target": np.where(np.arange(30) < 3, -999, data.y_target)},
        "X column .b.*32767": {"X": X.assign(b=X["b"].mask(X.index < 2, 32767))},
        "X_target column .c.*-9999": {"X_target": X_target.assign(c=X_target["c"].mask(X_target.index == 20, -9999))},
    }
    reference = fit_clone(estimator, X=X, X_target=X_target)
    for pattern, overrides in cases.items():
        arguments = {"X": X, "X_target": X_target} | overrides
        if hasattr(estimator, "adapt"):
            with pytest.warns(UserWarning, match=pattern):
                assert fit_clone(estimator, **arguments).score(X_test, reference.predict(X_test)) > 0.85
        else:
            with pytest.raises(ValueError, match=pattern):
                fit_clone(estimator, **arguments)
    if hasattr(estimator, "adapt"):
        assert_allclose(reference.predict(X_test.assign(b=-9999)), reference.predict(X_test.assign(b=np.nan)))
    else:
        with pytest.raises(ValueError, match="X column 'b' contains the missing-value sentinel -9999"):
            reference.predict(X_test.assign(b=-9999))


def test_columns_are_matched_by_name(estimator, data, fit_clone):
    X, X_target, X_test = (pd.DataFrame(rows, columns=list("abc")) for rows in (data.X, data.X_target, data.X_test))
    model = fit_clone(estimator, X=X, X_target=X_target[list("cab")])
    assert_allclose(model.predict(X_test[list("bca")]), fit_clone(estimator, X=X, X_target=X_target).predict(X_test))
    with pytest.raises(ValueError, match=r"lacks \['c'\] and has the unknown \['C'\]"):
        model.predict(X_test.rename(columns={"c": "C"}))


def test_outlier_label_raises_value_error_unless_explained_by_features(data, fit_clone):
    with pytest.raises(ValueError, match="y_target contains 1234.5.*NaN"):
        fit_clone(skda.ATGPRegressor(), y_target=replace_first(data.y_target, 1234.5))
    X_target = replace_first(data.X_target, 499.5)
    model = fit_clone(skda.ATGPRegressor(), y=2 * data.X[:, 0], X_target=X_target, y_target=2 * X_target[:, 0])
    assert model.predict(X_target[:1]) > 500


@pytest.mark.filterwarnings("error")
def test_bimodal_labels_are_not_treated_as_outliers(data):
    y = np.where(data.X[:, 0] > 0.5, 230 + data.y / 10, 0)
    assert skda.AutoTransferRegressor().fit(data.X, y).score(data.X, y) > 0.8


def test_chance_duplicates_across_domains_are_retained():
    table = np.random.default_rng(0).integers(2, size=(212, 5)).astype(float)
    exact, perturbed = (
        skda.ATGPRegressor().fit(
            table[12:, 1:], table[12:, 0], X_target=table[:12, 1:], y_target=table[:12, 0] + perturbation
        )
        for perturbation in (0, 1e-9)
    )
    assert_allclose(exact.predict(table[:, 1:]), perturbed.predict(table[:, 1:]), atol=1e-3)


def test_reordered_label_index_warns(data, fit_clone):
    X_target = pd.DataFrame(data.X_target, index=np.arange(30)[::-1])
    with pytest.warns(UserWarning, match=r"y_target.loc\[X_target.index\]"):
        fit_clone(skda.ATGPRegressor(), X_target=X_target, y_target=pd.Series(data.y_target))


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("estimator_class", [skda.DINORegressor, skda.ATGPRegressor])
def test_predictions_invariant_to_target_rows_duplicated_in_source(estimator_class, convert, data, fit_clone):
    X, y = np.r_[data.X_target[:12], data.X], np.r_[data.y_target[:12], data.y]
    model = fit_clone(estimator_class(), X=convert(X), y=y, X_target=convert(data.X_target))
    assert_allclose(model.predict(data.X_test), fit_clone(estimator_class()).predict(data.X_test), atol=1e-3)


def test_predict_on_rescaled_column_warns(data, fit_clone):
    with pytest.warns(UserWarning, match="Check its units"):
        fit_clone(skda.AutoTransferRegressor()).predict(data.X_test * [1, 1e6, 1])


def test_date_column_error_suggests_auto_transfer_regressor(data):
    with pytest.raises(ValueError, match="(?s)Invalid X.*AutoTransferRegressor"):
        skda.ATGPRegressor().fit(pd.DataFrame({"x": data.y, "day": pd.date_range("2020", periods=60)}), data.y)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    n_source=st.integers(1, 12),
    n_target=st.integers(1, 6),
    n_features=st.integers(1, 4),
    n_values=st.integers(1, 4),
    exponent=st.integers(-12, 12),
)
def test_small_tied_tables_give_bounded_predictions(estimator, n_source, n_target, n_features, n_values, exponent):
    rng = np.random.default_rng(n_source)
    X = rng.integers(n_values, size=(n_source + n_target, n_features)) * 10.0**-exponent
    y = rng.integers(n_values, size=n_source + n_target) * 10.0**exponent
    model = clone(estimator).fit(X[:n_source], y[:n_source], X_target=X[n_source:], y_target=y[n_source:])
    assert abs(model.predict(X)).max() < 50 * 10.0**exponent


@pytest.mark.parametrize(
    "estimator_class", [skda.CORALRegressor, skda.DINORegressor, skda.AutoTransferRegressor, skda.KMMRegressor]
)
def test_too_many_features_raise_value_error_before_densifying(estimator_class):
    with pytest.raises(ValueError, match="at most .* TruncatedSVD"):
        estimator_class().fit(sparse.eye_array(10**6, format="csr"), np.zeros(10**6))


def test_fit_accepts_heavy_tailed_source_labels(data, fit_clone):
    y = data.y + np.random.default_rng(0).standard_cauchy(60) * np.r_[100, np.ones(59)]
    assert np.isfinite(fit_clone(skda.PooledRegressor(), y=y).predict(data.X_test)).all()
