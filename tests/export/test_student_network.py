"""Input projection and output clipping of the network that `distill` trains."""

import pickle

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

from skda import AutoTransferRegressor, PooledRegressor
from skda.export import distill


def test_wide_sparse_input_bounds_student_error_and_size(short_training):
    X = sparse.random_array((400, 300), density=0.1, format="csr", rng=0)
    model = PooledRegressor(Ridge()).fit(X, X @ np.arange(300) - 2000)
    student = distill(model, X[:300])
    assert_allclose(student.predict(X[300:]), model.predict(X[300:]), atol=1)
    assert len(pickle.dumps(student)) < 250_000


def test_student_predictions_are_clipped_to_teacher_range(data, short_training):
    model = AutoTransferRegressor(label_range=(0, 1)).fit(data.X, np.clip(0.5 + data.X[:, 0], 0, 1))
    predicted = distill(model, data.X, tolerance=np.inf).predict(5 * data.X)
    assert -1e-9 < predicted.min() < 0.1 and 0.9 < predicted.max() < 1 + 1e-9
