"""Properties that hold for any number of columns and any label distribution."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABEL_SAMPLERS = {
    "normal": lambda signal, rng: rng.normal(signal + 5, 0.5),
    "counts": lambda signal, rng: rng.poisson(np.exp(signal / 2)),
    "skewed": lambda signal, rng: rng.lognormal(signal / 2, 0.4),
    "zero-inflated": lambda signal, rng: (rng.logistic(signal) > 1.5) * rng.gamma(3, 100, len(signal)),
    "binary": lambda signal, rng: rng.logistic(signal) > 0,
}


class DataGenerator(NamedTuple):
    """A distribution of `n_features` numeric columns, one categorical column, and labels of type `label_type`."""

    label_type: str
    n_features: int
    seed: int

    def draw_sample(self, n_rows, sample_seed=0, shift=0.0):
        """Return `n_rows` rows and their labels. `shift` is added to the signal that the labels depend on."""
        rng = np.random.default_rng([self.seed, sample_seed])
        Z, grade = rng.normal(size=(n_rows, self.n_features)), rng.integers(3, size=n_rows)
        signal = Z[:, 0] + np.sin(2 * Z[:, 1]) / 2 + (grade - 1) / 2 + shift
        X = pd.DataFrame(Z + 10).add_prefix("x").assign(grade=np.array(["a", "b", "c"])[grade])
        return X, LABEL_SAMPLERS[self.label_type](signal, rng).astype(float)

    def fit_source_model(self, n_rows=200):
        """Return an AutoTransferRegressor fitted on `n_rows` unshifted rows."""
        return AutoTransferRegressor().fit(*self.draw_sample(n_rows))


def build_generator_strategy(label_types=tuple(LABEL_SAMPLERS)):
    """Return the Hypothesis strategy for a `DataGenerator` with one of `label_types`."""
    return st.builds(DataGenerator, st.sampled_from(label_types), st.sampled_from([2, 5, 20]), st.integers(0, 999))


# Tests of an average use this fixed list, so that every label type contributes.
GENERATORS = [
    DataGenerator(label_type, n_features, seed)
    for seed, label_type in enumerate(LABEL_SAMPLERS)
    for n_features in (2, 12)
]
limit_examples = settings(max_examples=6)


def compute_relative_mse(model, X, y):
    """Return the mean squared error of `model` on `X` and `y`, divided by the variance of `y`."""
    return np.mean((model.predict(X) - y) ** 2) / y.var()


def mask_labels(y, n_labels):
    """Return `y` with NaN after its first `n_labels` entries."""
    return np.where(np.arange(len(y)) < n_labels, y, np.nan)


@limit_examples
@given(build_generator_strategy())
def test_mean_prediction_matches_mean_target_label(generator):
    X_target, y_target = generator.draw_sample(140, sample_seed=1, shift=0.7)
    X_test, _ = generator.draw_sample(1000, sample_seed=2)
    predicted = generator.fit_source_model().adapt(X_target, y_target).predict(X_test)
    assert predicted.mean() == pytest.approx(y_target.mean(), abs=0.25 * y_target.std())


def test_adapt_without_shift_bounds_false_positive_rate_and_mse_ratio(input_changing_kinds):
    is_false_positive, mse_ratios = [], []
    for generator in GENERATORS:
        source_model, test_set = generator.fit_source_model(300), generator.draw_sample(300, sample_seed=99)
        for X_target, y_target in (generator.draw_sample(100, sample_seed) for sample_seed in range(1, 7)):
            model = source_model.adapt(X_target, mask_labels(y_target, 20))
            is_false_positive.append(any(finding.kind in input_changing_kinds for finding in model.report().findings))
            mse_ratios.append(compute_relative_mse(model, *test_set) / compute_relative_mse(source_model, *test_set))
    assert np.mean(is_false_positive) <= 0.05
    assert np.median(mse_ratios) < 1.02
    assert np.mean(np.log(mse_ratios)) < 0.08  # fitting only an offset to 20 labels would give 0.05


@limit_examples
@given(build_generator_strategy(["counts", "binary"]))
def test_duplicate_rows_retain_their_weight(generator):
    X, y = generator.draw_sample(1500)
    X_discrete = X[["grade"]].assign(high=X["x0"] > 10)
    source_model = AutoTransferRegressor().fit(X_discrete[:1200], y[:1200])
    group_means = pd.Series(y[:1200]).groupby([X_discrete["grade"], X_discrete["high"]]).transform("mean")
    assert_allclose(source_model.predict(X_discrete[:1200]), group_means, atol=0.2 * y.std())
    predicted = source_model.adapt(X_discrete[1200:], y[1200:]).predict(X_discrete)
    assert predicted.mean() == pytest.approx(y.mean(), abs=0.15 * y.std())


@limit_examples
@given(build_generator_strategy(), st.integers(-60, 60), st.integers(-60, 60))
def test_predictions_invariant_to_units_and_names(generator, column_exponent, label_exponent):
    def rescale_and_rename(X):
        return X.assign(x0=X["x0"] * 2.0**column_exponent, grade="grade " + X["grade"]).add_prefix("new ")

    (X, y), (X_target, y_target) = generator.draw_sample(120), generator.draw_sample(60, sample_seed=1, shift=0.5)
    y_masked, scale = mask_labels(y_target, 20), 2.0**label_exponent
    model = AutoTransferRegressor(label_range=None)  # the inferred upper bounds 1 and 100 depend on the unit
    expected = model.fit(X, y, X_target=X_target, y_target=y_masked).predict(X_target)
    model.fit(rescale_and_rename(X), scale * y, X_target=rescale_and_rename(X_target), y_target=scale * y_masked)
    assert_allclose(model.predict(rescale_and_rename(X_target)) / scale, expected, atol=1e-4 * y_target.std())


@limit_examples
@given(build_generator_strategy())
def test_predictions_invariant_to_order_of_rows_and_of_target_columns(generator):
    (X, y), (X_target, y_target) = generator.draw_sample(120), generator.draw_sample(60, sample_seed=1, shift=0.5)
    y_masked, model = mask_labels(y_target, 20), AutoTransferRegressor()
    expected = model.fit(X, y, X_target=X_target, y_target=y_masked).predict(X_target)
    model.fit(X[::-1], y[::-1], X_target=X_target.iloc[::-1, ::-1], y_target=y_masked[::-1])
    assert_allclose(model.predict(X_target), expected, atol=1e-4 * y_target.std())


def test_mse_decreases_with_label_count_and_reaches_target_only_mse():
    errors = []
    for generator in GENERATORS:
        source_model, (X, y) = generator.fit_source_model(), generator.draw_sample(200, sample_seed=1, shift=1)
        test_set = generator.draw_sample(500, sample_seed=2, shift=1)
        adapted_models = [source_model.adapt(X[:n_labels], y[:n_labels]) for n_labels in (10, 50, 200)]
        models = [source_model, *adapted_models, AutoTransferRegressor().fit(X, y)]
        errors.append([compute_relative_mse(model, *test_set) for model in models])
    source_only, with_10_labels, with_50_labels, with_200_labels, target_only = np.exp(np.log(errors).mean(axis=0))
    assert source_only > with_10_labels > with_50_labels > with_200_labels
    assert with_200_labels < 1.01 * target_only


@limit_examples
@given(build_generator_strategy(), st.sampled_from([1e-3, -1, 1e3, 1e9]))
def test_calibration_invariant_to_few_outlier_rows(generator, factor):
    source_model, (X, y) = generator.fit_source_model(), generator.draw_sample(100, sample_seed=1, shift=0.5)
    X_with_outliers = X.assign(x0=X["x0"].where(X.index < 97, X["x0"] * factor))
    baseline, model = (source_model.adapt(X_target, mask_labels(y, 20)) for X_target in (X, X_with_outliers))
    assert not [finding for finding in model.report().findings if finding.kind in ("units", "broken sensor")]
    assert np.std(model.predict(X) - baseline.predict(X)) < 0.1 * y.std()


UNINFORMATIVE_COLUMNS = {
    "noise": lambda n_rows, rng: rng.normal(size=n_rows),
    "row number": lambda n_rows, rng: rng.permutation(n_rows),
    "identifier": lambda n_rows, rng: [f"S-{index}" for index in rng.permutation(n_rows)],
    "date": lambda n_rows, rng: pd.Timestamp("2024") + pd.to_timedelta(rng.integers(700, size=n_rows), "D"),
}


@pytest.mark.parametrize("column_type", UNINFORMATIVE_COLUMNS)
def test_uninformative_column_bounds_mse_ratio(column_type):
    mse_ratios = []
    for generator in GENERATORS[::2]:
        (X, y), (X_target, y_target) = generator.draw_sample(300), generator.draw_sample(500, sample_seed=1, shift=0.5)
        X_pooled, errors = pd.concat([X, X_target], ignore_index=True), []
        added_column = UNINFORMATIVE_COLUMNS[column_type](800, np.random.default_rng(generator.seed))
        for frame in X_pooled, X_pooled.assign(added=added_column):
            source_model, X_target = AutoTransferRegressor().fit(frame[:300], y), frame[300:]
            models = (source_model.adapt(X_target[start:][:20], y_target[start:][:20]) for start in range(0, 100, 20))
            errors.append(np.mean([compute_relative_mse(model, X_target[100:], y_target[100:]) for model in models]))
        mse_ratios.append(errors[1] / errors[0])
    assert np.mean(mse_ratios) < 1.03
