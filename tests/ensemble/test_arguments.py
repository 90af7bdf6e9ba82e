"""Invalid arguments of ``fit``, ``adapt`` and the methods of an adapted model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skda import AutoTransferRegressor


def test_adapt_before_fit_raises_not_fitted_error(dataset):
    with pytest.raises(NotFittedError):
        AutoTransferRegressor().adapt(dataset.X_target, dataset.y_target)


def test_invalid_groups_or_standards_raise_value_error(dataset):
    X, X_target = dataset.X, dataset.X_target
    arguments_by_pattern = {
        "target_groups has shape": {"target_groups": [1, 2]},
        "standards must be a pair": {"standards": X_target},
        r"standards\[0\] has 3 rows and standards\[1\] has 4": {"standards": (X[:3], X_target[:4])},
        r"standards\[1\] lacks \['flow'\]": {"standards": (X[:3], X_target.iloc[:3, 1:])},
    }
    for pattern, arguments in arguments_by_pattern.items():
        with pytest.raises(ValueError, match=pattern):
            dataset.source_model.adapt(X_target, dataset.y_target, **arguments)


def test_absent_column_error_contains_argument_name_and_hint(dataset):
    X_without_heat = dataset.X_target.drop(columns="heat")
    with pytest.raises(ValueError, match=r"X_new lacks \['heat'\].*call adapt first"):
        dataset.source_model.check(X_without_heat)
    with pytest.raises(ValueError, match=r"X lacks \['heat'\]. Rename, add or drop those columns.$"):
        dataset.adapt_model().predict(X_without_heat)


def test_misspelt_or_disjoint_column_names_raise_value_error(dataset):
    with pytest.raises(ValueError, match="{'Flow ': 'flow'}"):
        dataset.adapt_model(dataset.X_target.rename(columns={"flow": "Flow "}))
    with pytest.raises(ValueError, match="none of the columns"):
        dataset.adapt_model(dataset.X_target.add_prefix("new "))


def test_spectral_axes_in_different_units_raise_value_error():
    X, X_target = (
        pd.DataFrame(np.eye(12), columns=np.arange(12) * step + start) for start, step in [(1100, 10), (1.1, 0.01)]
    )
    with pytest.raises(ValueError, match="Give both axes one unit"):
        AutoTransferRegressor().fit(X, np.arange(12), X_target=X_target)


def test_date_column_that_is_numeric_in_target_raises_value_error():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=9)})
    with pytest.raises(ValueError, match="'day'.*held dates in fit"):
        AutoTransferRegressor().fit(X, np.arange(9), X_target=X.assign(day=2020))


def test_missing_site_or_absent_domain_column_raises_value_error(multi_site):
    X, y, X_target, source_model = multi_site.X, multi_site.y, multi_site.X_target, multi_site.source_model
    X_missing_site = X_target.assign(site=X_target["site"].mask(X_target.index == 3))
    with pytest.raises(ValueError, match="domain_column 'site' has a missing value in row 3"):
        source_model.adapt(X_missing_site, multi_site.mask_labels(2))
    with pytest.raises(ValueError, match="'plant' is a column of neither X nor X_target"):
        AutoTransferRegressor(domain_column="plant").fit(X, y, X_target=X_target)
    with pytest.raises(ValueError, match="'Site' is not a column of X, but 'site' is"):
        AutoTransferRegressor(domain_column="Site").fit(X, y)
    with pytest.raises(ValueError, match=r"lacks \['site'\]"):
        source_model.predict(X_target.drop(columns="site"))
