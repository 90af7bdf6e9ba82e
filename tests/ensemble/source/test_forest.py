"""The extra-trees learner."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor

from skda._data.scaling import ScaledRows, Standardizer
from skda.ensemble._source.forest import ExtraTreesLearner
from skda.ensemble._source.learners import TrainingData

X = np.random.default_rng(0).normal(size=(200, 3))


def test_from_trees_matches_scikit_learn_predictions(rng):
    y, X_new = rng.normal(size=(200, 2)), np.r_[X[:50], rng.normal(size=(50, 3)), [[1e40, -1e40, 0]]]
    forest = ExtraTreesRegressor(5, random_state=0).fit(X, y)
    predicted, _ = ExtraTreesLearner.from_trees(forest.estimators_, np.arange(3)).build_prediction_graph(X_new, X_new)
    assert_allclose(predicted, forest.predict(X_new.clip(-1e30, 1e30)), atol=1e-6)


def test_out_of_bag_predictions_do_not_leak_labels(rng):
    noise, scaler = rng.normal(size=(200, 1)), Standardizer.fit(X)
    data = TrainingData(ScaledRows(X, np.ones(200), scaler), noise, np.arange(200))
    learner, out_of_bag = ExtraTreesLearner.fit(data, rng)
    in_sample, _ = learner.build_prediction_graph(X, scaler(X))
    assert abs(np.corrcoef(out_of_bag.T, noise.T)[0, 1]) < 0.2
    assert np.corrcoef(in_sample.T, noise.T)[0, 1] > 0.9
