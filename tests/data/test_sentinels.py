"""`SentinelDetector` detects missing-value sentinels, and keeps valid values."""

import pickle
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skda._persistence import format_2_tables, format_3
from skda._utils.serialization import deserialize
from skda.base import SentinelDetector

rng = np.random.default_rng(0)
TEMPERATURES, AGES, AREAS = rng.normal(15, 8, 300), rng.integers(1, 90, 300), rng.lognormal(9, 1, 300)
PRICES, GRADES = np.round(rng.lognormal(3.5, 0.7, 300)), rng.integers(1, 6, 300)
SETTINGS = rng.choice([2, 5, 8, 12.5, 16, 22, 30, 37, 42], 300)


def make_column(values, *extra_values):
    """Return `values` followed by `extra_values`, as a float matrix with one column."""
    return np.r_[values, extra_values].astype(float)[:, None]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("values", "sentinels"),
    [
        (TEMPERATURES, [-9999]),
        (TEMPERATURES, [-999.25, 32767]),
        (TEMPERATURES, [9.96921e36]),
        (TEMPERATURES, [-5000, -5000]),
        (AGES, [999]),
        (AREAS, [-99]),
        (GRADES, [99, 999]),
    ],
)
def test_detector_replaces_sentinels_with_nan(values, sentinels, convert):
    detector = SentinelDetector.fit(convert(X := make_column(values, *sentinels)))
    assert_array_equal(detector(convert(X)), make_column(values, *np.full(len(sentinels), np.nan)))


@pytest.mark.parametrize(
    ("values", "extreme_values"),
    [(SETTINGS, [-18] * 30), (PRICES, [999] * 3), (AREAS, [99999]), (TEMPERATURES, [-5000])],
)
def test_detector_keeps_valid_extremes_in_source_and_target(values, extreme_values):
    X = make_column(values, *extreme_values)
    assert not SentinelDetector.fit(X).find_sentinels(X).any()
    assert not SentinelDetector.fit(X[-40:], SentinelDetector.fit(make_column(values))).find_sentinels(X).any()


@pytest.mark.parametrize("exponent", range(-30, 50, 7))
def test_detector_invariant_to_column_scale(exponent):
    X = 10.0**exponent * np.c_[AREAS**3, TEMPERATURES, np.r_[-5000, -5000, TEMPERATURES[2:]]]
    assert np.argwhere(SentinelDetector.fit(X).find_sentinels(X)).tolist() == [[0, 2], [1, 2]]


def test_detector_keeps_values_inside_source_fences():
    X = make_column(AGES[:20], 999)
    assert SentinelDetector.fit(X).detected == [(0, 999)]
    assert not SentinelDetector.fit(X, SentinelDetector.fit(make_column(AGES * 12))).find_sentinels(X).any()


def test_detector_keeps_candidate_only_if_labels_support_it():
    X, noise = make_column(AGES, 999, 999), np.random.default_rng(0).normal(size=302)
    assert not SentinelDetector.fit(X, y=X[:, 0] / 20 + noise).find_sentinels(X).any()
    assert SentinelDetector.fit(X, y=np.r_[AGES, 30, 70] / 20 + noise).detected == [(0, 999)]


def test_detector_rebuilt_from_fields_finds_unseen_sentinels():
    detector = SentinelDetector(**asdict(SentinelDetector.fit(make_column(TEMPERATURES))))
    mask = detector.find_sentinels(make_column([-9999, 1e20, 2e20, 99, 5000]))
    assert mask.ravel().tolist() == [True, True, False, False, False]


def test_detector_migrated_from_format_2_keeps_fences():
    format_2_state = SimpleNamespace(low=np.array([1.0]), high=np.array([200.0]), found=[(0, -1.0)])
    format_3_state = format_2_tables.migrate_sentinel_detector(format_2_state)
    detector = deserialize(format_3.FIELD_MIGRATIONS["sentinel_detector"]({"state": format_3_state}))
    mask = pickle.loads(pickle.dumps(detector)).find_sentinels(make_column([999, 777, 2e20, -1, -99, -9]))
    assert mask.ravel().tolist() == [True, False, True, True, True, False]
