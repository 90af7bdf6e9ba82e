"""Fixtures for the tests of the training engine."""

import pytest

from skda._data.domains import Sample
from skda._data.scaling import Standardizer
from skda.neural._engine.batches import BatchStream


@pytest.fixture
def make_stream():
    """A function from (X, y, batch_size) to a BatchStream without scaling, padded to 8 columns."""

    def build_stream(X, y, batch_size):
        feature_scaler, label_scaler = Standardizer.make_identity(X.shape[1]), Standardizer.make_identity(1)
        return BatchStream(Sample.from_arrays(X, y), batch_size, feature_scaler, label_scaler, input_width=8)

    return build_stream
