"""Column encoding in the Pipeline that `distill` returns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor
from skda.export import distill


@pytest.mark.parametrize("convert_table", [pl.from_pandas, pa.Table.from_pandas, lambda rows: rows[rows.columns[::-1]]])
def test_student_invariant_to_dataframe_library_and_column_order(distillation, convert_table):
    rows = distillation.X_test.reset_index(drop=True)
    assert_allclose(distillation.student.predict(convert_table(rows)), distillation.student.predict(rows))


def test_unknown_category_prediction_is_between_known_categories(distillation):
    mean_b, mean_unknown, mean_a = (
        distillation.student.predict(distillation.X_test.assign(crew=name)).mean() for name in "BCA"
    )
    assert mean_b + 0.2 < mean_unknown < mean_a - 0.2


def test_student_excludes_row_identifiers(data, short_training):
    table = pd.DataFrame({"x": data.X[:, 0], "patient": [f"Name{k}" for k in range(60)]})
    student = distill(AutoTransferRegressor().fit(table, data.y), table, tolerance=np.inf)
    assert b"Name" not in pickle.dumps(student)
