"""Fixtures for all tests: every public estimator with fast parameters, and small data sets."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

import skda
from skda.base import AutoRidge
from skda.datasets import make_shift
from skda.neural._estimator import NeuralEstimator

# Few iterations, and a linear base estimator in the meta-estimators, keep the thousands of contract fits fast.
# With a batch size of 16, targets of every size share one compiled graph.
NETWORK_PARAMETERS = {"hidden_layer_sizes": (32, 16), "batch_size": 16, "max_iter": 50, "learning_rate": 0.006}
ALIGNMENT_PARAMETERS = {"estimator": AutoRidge(), "min_outside_share": 0}
FAST_PARAMETERS = {
    "TrAdaBoostR2Regressor": {"n_stages": 3, "n_estimators": 2, "cv": 2},
    **{f"{name}Regressor": ALIGNMENT_PARAMETERS for name in ("SubspaceAlignment", "TCA", "OptimalTransport", "JDOT")},
    "CORALRegressor": {"min_outside_share": 0},
    "FeatureSelectionRegressor": {"estimator": AutoRidge()},
    "IWNRegressor": {"max_iter": 50},
}


def make_fast_estimator(name):
    """Return an instance of the public estimator class `name`, with parameters that make it fit quickly."""
    estimator_class = getattr(skda, name)
    parameters = NETWORK_PARAMETERS if issubclass(estimator_class, NeuralEstimator) else FAST_PARAMETERS.get(name, {})
    return estimator_class(**parameters)


ESTIMATORS = [
    *map(make_fast_estimator, skda.__all__),
    skda.DINORegressor("train", **NETWORK_PARAMETERS),
    make_fast_estimator("OptimalTransportRegressor").set_params(method="entropic"),
]


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__ + getattr(estimator, "mode", ""))
def estimator(request):
    """An unfitted clone of each of ESTIMATORS, one per test."""
    return clone(request.param)


@pytest.fixture
def estimators():
    """A list of unfitted clones of all ESTIMATORS."""
    return clone(ESTIMATORS)


@pytest.fixture
def short_training_estimator(estimator):
    """`estimator`, with 2 training steps for a network. More would amplify rounding errors in invariance tests."""
    if "learning_rate" in estimator.get_params(deep=False) and getattr(estimator, "mode", "train") == "train":
        estimator.set_params(**{name: 2 for name in estimator.get_params(deep=False) if name.endswith("_iter")})
    return estimator


@pytest.fixture
def data():
    """A data set with 60 source rows, 12 labelled and 18 unlabelled target rows, and 50 target test rows."""
    X, y, X_target, y_target = make_shift(60, 80, 3)
    labels = np.where(np.arange(30) < 12, y_target[:30], np.nan)
    return SimpleNamespace(
        X=X, y=y, X_target=X_target[:30], y_target=labels, X_test=X_target[30:], y_test=y_target[30:]
    )


@pytest.fixture
def fit_clone(data):
    """A function that fits a clone of an estimator on `data`. Its keyword arguments override those of ``fit``."""
    arguments = {"X": data.X, "y": data.y, "X_target": data.X_target, "y_target": data.y_target}
    return lambda estimator, **overrides: clone(estimator).fit(**arguments | overrides)


@pytest.fixture
def compute_shortcut_error():
    """A function (model, n_labels=0) that returns 1 - R² on the target, averaged over three data and model seeds.

    One feature is the label plus noise in both domains. The other is a spurious shortcut: it has less noise in the
    source, and is independent of the label in the target.
    """

    def compute_error(model, seed, n_labels):
        rng = np.random.default_rng(seed)
        y, y_target = rng.normal(size=(2, 400))
        X = np.c_[y + 0.3 * rng.normal(size=400), y + 0.1 * rng.normal(size=400)]
        X_target = np.c_[y_target + 0.3 * rng.normal(size=400), 2 + 2 * rng.normal(size=400)]
        labels = np.where(np.arange(400) < n_labels, y_target, np.nan)
        model = clone(model).set_params(random_state=seed).fit(X, y, X_target=X_target, y_target=labels)
        return 1 - model.score(X_target[n_labels:], y_target[n_labels:])

    return lambda model, n_labels=0: np.mean([compute_error(model, seed, n_labels) for seed in range(3)])
