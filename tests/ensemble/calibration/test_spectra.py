import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from skda import AutoTransferRegressor, ResidualTransferRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*See report")

GRID = np.arange(900.0, 1300, 4)
CENTRES, WIDTHS = (np.random.default_rng(0).uniform(*bounds, (6, 3, 1)) for bounds in [(920, 1280), (10, 30)])
SOURCE, TARGET = np.random.default_rng(1).uniform(0.1, 0.5, (2, 120, 6))  # concentrations; the first is the label


def simulate_spectra(concentrations=TARGET, shift=0.0, grid=GRID):
    """Return absorbance spectra whose true channel positions are grid + shift, under the column names `grid`."""
    pure = np.exp(-(((grid + shift - CENTRES) / WIDTHS) ** 2) / 2).sum(axis=1)
    noise = np.random.default_rng(concentrations is TARGET).normal(0, 0.002, (len(concentrations), len(grid)))
    return pd.DataFrame(concentrations @ pure + noise, columns=grid)


@cache
def fit_source_model():
    return AutoTransferRegressor().fit(simulate_spectra(SOURCE), SOURCE[:, 0])


def get_spectral_findings(model):
    return [
        finding.text for finding in model.report().findings if finding.kind == "units" and "spectra" in finding.text
    ]


@pytest.mark.parametrize(
    ("shift", "grid"), [(-9.0, GRID), (1.5, GRID), (6.0, GRID), (6.0, np.arange(910.0, 1290, 3)), (6.0, GRID[::-1] + 1)]
)
def test_adapt_estimates_and_corrects_axis_shift(shift, grid):
    X_target = simulate_spectra(shift=shift, grid=grid)
    model = fit_source_model().adapt(X_target[:40])
    (text,) = get_spectral_findings(model)
    magnitude, direction = re.search(r"lie (\S+) (above|below)", text).groups()
    assert float(magnitude) * (1 if direction == "above" else -1) == pytest.approx(shift, abs=0.2)
    assert pickle.loads(pickle.dumps(model)).score(X_target[40:], TARGET[40:, 0]) > 0.995
    assert model.check(X_target[40:]).holds


@pytest.mark.parametrize(("scale", "prefix"), [(1, ""), (100, "percent ")])
def test_adapt_converts_between_reflectance_and_absorbance(scale, prefix):
    X_target = scale * 10 ** -simulate_spectra()
    model = fit_source_model().adapt(X_target)
    assert f"from {prefix}reflectance to absorbance" in get_spectral_findings(model)[0]
    assert model.score(X_target, TARGET[:, 0]) > 0.995

    reflectance_model = AutoTransferRegressor().fit(scale * 10 ** -simulate_spectra(SOURCE), SOURCE[:, 0])
    model = reflectance_model.adapt(simulate_spectra())
    assert f"from absorbance to {prefix}reflectance" in get_spectral_findings(model)[0]
    assert_allclose(model.predict(simulate_spectra()), reflectance_model.predict(X_target), atol=0.01)


@pytest.mark.parametrize(
    "X_target",
    [
        simulate_spectra(),
        simulate_spectra()[:5],
        simulate_spectra(TARGET * [2, 1, 0.3, 1, 1.5, 0.5]),
        simulate_spectra() + np.linspace(0, 1, len(GRID)),
        1000 * simulate_spectra(),
        1 - simulate_spectra() / 5,
        simulate_spectra()[:1].loc[[0] * 9],
    ],
    ids=["unchanged", "five rows", "other composition", "baseline", "other unit", "negative scale", "identical rows"],
)
def test_adapt_applies_no_spectral_correction_for_other_changes(X_target):
    assert not get_spectral_findings(fit_source_model().adapt(X_target))


def test_axis_shift_is_corrected_for_user_estimator_beside_other_columns_without_modifying_input():
    def add_temperature(spectra):
        return pd.concat([pd.Series(np.arange(120.0) % 7, name="temperature"), spectra.add_suffix(" nm")], axis=1)

    X_target = add_temperature(simulate_spectra(shift=6))
    original = X_target.copy()
    model = ResidualTransferRegressor(PLSRegression(7)).fit(add_temperature(simulate_spectra(SOURCE)), SOURCE[:, 0])
    model = model.adapt(X_target, np.where(np.arange(120) < 3, TARGET[:, 0], np.nan))
    assert model.score(X_target, TARGET[:, 0]) > 0.99
    assert X_target.equals(original)


def test_axis_shift_is_invariant_to_container_and_row_order():
    X_target = simulate_spectra(shift=6)
    array_model = AutoTransferRegressor().fit(simulate_spectra(SOURCE).to_numpy(), SOURCE[:, 0])
    predicted = array_model.adapt(X_target.to_numpy()[::-1]).predict(X_target.to_numpy())
    assert_allclose(predicted, fit_source_model().adapt(X_target).predict(X_target), atol=1e-4)


def test_missing_channel_is_imputed_after_resampling():
    X_target = simulate_spectra(shift=6)
    incomplete = X_target.mask(np.eye(*X_target.shape, dtype=bool))
    assert fit_source_model().adapt(X_target).score(incomplete, TARGET[:, 0]) > 0.99


@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_adapt_converts_reflectance_with_dead_channel(value):
    X_target = 10 ** -simulate_spectra()
    X_target.iloc[:, 50] = value
    assert fit_source_model().adapt(X_target).score(X_target, TARGET[:, 0]) > 0.99


def test_adapt_converts_percent_reflectance_that_is_rounded_to_integers():
    X_target = (100 * 10 ** -simulate_spectra()).round().astype("uint8")
    assert "from percent reflectance" in get_spectral_findings(fit_source_model().adapt(X_target))[0]


@pytest.mark.parametrize("channel", [10, 50])
@pytest.mark.parametrize("rows", [slice(None), slice(1)], ids=["noisy channel", "spike"])
def test_adapt_applies_no_spectral_correction_for_faulty_channel(channel, rows, rng):
    X_target = simulate_spectra()[:20]
    X_target.iloc[rows, channel] += rng.normal(0, 0.5, 20)[rows]
    assert not get_spectral_findings(fit_source_model().adapt(X_target))
