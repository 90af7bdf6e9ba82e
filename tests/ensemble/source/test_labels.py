"""The label distribution: its Box-Cox transform, its bounds, and the variance function of its noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skda import AutoTransferRegressor
from skda.ensemble._source.labels import BoxCox

# The draws are made at import, so that the data of a test does not depend on which other tests run.
RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 3))
SIGNAL, TEST_ROWS = X @ [1, -0.6, 0.3], slice(330, None)
COUNTS = RNG.poisson(np.exp(SIGNAL - 1))
NORMAL_NOISE = RNG.normal(size=900)
LARGER_COUNTS = RNG.poisson(np.exp(SIGNAL / 2))
OTHER_COUNTS = RNG.poisson(np.exp(SIGNAL - 1))
LOGNORMAL_NOISE = RNG.lognormal(-0.08, 0.4, 900)  # with mean 1
ZERO_INFLATED_LABELS = (RNG.random(900) < 0.12) * RNG.gamma(2, 500, 900)
TARGET_NOISE, SOURCE_NOISE = RNG.normal(size=(2, 900))
MULTI_OUTPUT_NOISE = RNG.normal(size=(900, 3))


def fit_model(y, y_target=None, n_labels=30, **parameters):
    """Return a model fitted on rows 0-299 of `X` and `y`, and on the next `n_labels` of `y_target` (default `y`)."""
    y_target, rows = y if y_target is None else y_target, slice(300, 300 + n_labels)
    return AutoTransferRegressor(**parameters).fit(X[:300], y[:300], X_target=X[rows], y_target=y_target[rows])


def collect_outputs(model):
    """Return the prediction and the two interval ends of `model` for each row of `X`, of shape (900, 3)."""
    return np.c_[model.predict(X), model.predict_interval(X)]


@pytest.mark.parametrize("power", [0.0, 0.5])
def test_box_cox_matches_scipy_and_inverse_extrapolates_linearly(power):
    transform, y = BoxCox(power, 0.1, 10.0), np.linspace(0, 10, 9)
    assert_allclose(transform(y), stats.boxcox(y + 0.1, power))
    assert_allclose(transform.inverse_transform(transform(y)), y, atol=1e-12)
    labels_near_max = transform.inverse_transform(transform(y[-1]) + np.array([-1e-6, 0, 1e-6, 50]))
    assert_allclose(np.diff(labels_near_max) / [1e-6, 1e-6, 50], 10.1 ** (1 - power), rtol=1e-4)


def test_counts_and_fractions_are_clipped_to_inferred_bounds():
    assert collect_outputs(fit_model(COUNTS)).min() == 0
    fractions = 1 / (1 + np.exp(-2 * SIGNAL))
    outputs = collect_outputs(fit_model(fractions))
    assert (outputs.min(), outputs.max()) == (0, 1)
    with pytest.warns(UserWarning, match="times the source model's predictions"):
        assert collect_outputs(fit_model(fractions, 100 * fractions)).max() == 100


def test_positive_labels_far_from_zero_are_not_clipped():
    y = 6 + SIGNAL + 0.2 * NORMAL_NOISE
    assert y.min() > 0
    assert fit_model(y).predict([[-9, 0, 0]]) == pytest.approx(-3, abs=0.7)


def test_target_labels_below_inferred_bound_remove_bound():
    assert fit_model(LARGER_COUNTS, LARGER_COUNTS - 5).predict(X).min() < -3


def test_label_range_overrides_inferred_bounds():
    outputs = collect_outputs(fit_model(SIGNAL, label_range=(-1, None)))
    assert outputs.min() == -1 < 2 < outputs.max()
    assert collect_outputs(fit_model(OTHER_COUNTS, label_range=None)).min() < 0
    with pytest.raises(ValueError, match="label_range must be"):
        fit_model(SIGNAL, label_range=(1, 0))


def test_skewed_labels_get_unbiased_mean_and_conditional_coverage():
    mean = np.exp(0.7 * SIGNAL)
    y = mean * LOGNORMAL_NOISE
    model = fit_model(y, 2 * y, n_labels=50)
    assert np.mean(model.predict(X[TEST_ROWS]) / (2 * mean[TEST_ROWS])) == pytest.approx(1, abs=0.12)
    low, high = model.predict_interval(X).T
    for tercile in np.array_split(np.argsort(mean), 3):
        assert 0.78 < np.mean((low <= 2 * y)[tercile] & (2 * y <= high)[tercile]) < 0.99


def test_all_zero_target_labels_retain_mean_of_zero_inflated_source():
    y = ZERO_INFLATED_LABELS
    assert fit_model(y, 0 * y, n_labels=20).predict(X).mean() > 0.3 * y.mean()


def test_adapt_fits_nonlinear_function_of_source_label():
    y_target = np.cos(SIGNAL) + 0.03 * TARGET_NOISE
    assert fit_model(SIGNAL + 0.03 * SOURCE_NOISE, y_target).score(X[TEST_ROWS], y_target[TEST_ROWS]) > 0.9


def test_adapt_supports_partially_labelled_outputs():
    Y = np.c_[SIGNAL, X[:, 0] ** 2, X[:, 1]] + 0.1 * MULTI_OUTPUT_NOISE
    Y_target = Y + np.array([1, -2, 0])
    Y_observed = Y_target.copy()
    Y_observed[305:, 1] = Y_observed[300:305, 0] = Y_observed[:, 2] = np.nan
    with pytest.warns(UserWarning, match="Outputs 2 have no target label"):
        model = fit_model(Y, Y_observed)
    assert model.score(X[TEST_ROWS], Y_target[TEST_ROWS]) > 0.95


@pytest.mark.filterwarnings("error")
def test_noise_power_is_refitted_on_homoscedastic_target():
    """The source's noise is proportional to its mean, while the target's noise has a standard deviation of 1."""
    width_ratios = []
    for rng in map(np.random.default_rng, range(4)):
        X_source, X_target = rng.normal(size=(400, 3)), rng.normal(size=(500, 3))
        source_mean, target_mean = (np.maximum(Z[:, 0], 0) ** 2 for Z in (X_source, X_target))
        source_model = AutoTransferRegressor().fit(X_source, source_mean * rng.lognormal(0, 0.3, 400))
        y_target = target_mean + rng.poisson(1, 500)
        model, is_high = source_model.adapt(X_target[:30], y_target[:30]), target_mean > 1
        rmse = np.sqrt(np.mean((model.predict(X_target) - y_target)[is_high] ** 2))
        width_ratios.append(np.median(np.diff(model.predict_interval(X_target[is_high]))) / (2 * 1.645 * rmse))
    assert np.mean(width_ratios) < 2
