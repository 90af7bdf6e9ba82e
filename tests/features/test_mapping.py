"""The size limit of the feature maps."""

import numpy as np
import pytest
from scipy import sparse

from skda import OptimalTransportRegressor


def test_input_over_dense_cell_limit_raises_value_error():
    X = sparse.eye_array(300_000, 4000, format="csr")
    with pytest.raises(ValueError, match="cells.*TruncatedSVD"):
        OptimalTransportRegressor().fit(X, np.zeros(300_000), X_target=X[:5])
