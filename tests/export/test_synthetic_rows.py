"""The synthetic rows on which `distill` trains."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from skda.export import distill


@pytest.mark.parametrize("convert_table", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes])
def test_distill_accepts_pool_from_each_dataframe_library(distillation, convert_table, short_training):
    student = distill(distillation.model, convert_table(distillation.X_pool.reset_index(drop=True)), tolerance=1)
    assert (
        r2_score(
            distillation.model.predict(distillation.X_test),
            student.predict(convert_table(distillation.X_test.reset_index(drop=True))),
        )
        > 0.98
    )


@pytest.mark.parametrize("seed", range(4))
def test_distill_learns_category_and_missing_value_that_occur_once(distillation, seed, short_training):
    common_rows = distillation.X_pool.dropna().query("fuel != 'oil'")[:18]
    rare_rows = pd.concat([common_rows[:1].assign(fuel="oil"), common_rows[1:2].assign(flow=np.nan)])
    student = distill(distillation.model, pd.concat([common_rows, rare_rows]), tolerance=np.inf, random_state=seed)
    assert_allclose(student.predict(rare_rows), distillation.model.predict(rare_rows), atol=0.5)
