"""Fixtures for the tests of distillation and of serialization formats."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor
from skda.export import _distill, _student_network, distill


@pytest.fixture(scope="session")
def distillation():
    """A model of a table with categories, a boolean, NaN and a sentinel, with its distilled student and its data."""
    rng, n_rows = np.random.default_rng(0), 1200
    table = pd.DataFrame(
        {
            "flow": rng.normal(50, 10, n_rows),
            "load": rng.lognormal(size=n_rows),
            "stage": rng.integers(4, size=n_rows),
            "open": rng.random(n_rows) < 0.3,
            "fuel": rng.choice(np.array(["gas", "oil", "wood", None]), n_rows),
            "crew": pd.Categorical(rng.choice(["A", "B"], n_rows)),
        }
    )
    y = table["flow"] / 5 + np.sqrt(table["load"]) + table["stage"] % 2 + table["open"] + rng.normal(0, 0.3, n_rows)
    y += 2 * (table["fuel"] == "oil") - table["fuel"].isna() + (table["crew"] == "A") + (table.index >= 400)
    table["flow"] = table["flow"].mask(rng.random(n_rows) < 0.1)
    table["load"] = table["load"].mask(rng.random(n_rows) < 0.05, -9999)
    X_pool, X_test = table[400:900], table[900:]
    with pytest.warns(UserWarning, match="sentinel -9999 was treated as missing"):
        model = AutoTransferRegressor().fit(table[:400], y[:400], X_target=X_pool[:30], y_target=y[400:430])
    return SimpleNamespace(
        model=model, student=distill(model, X_pool), X_pool=X_pool, X_test=X_test, y_test=y[900:].to_numpy()
    )


@pytest.fixture
def run_in_subprocess(tmp_path):
    """A function that runs Python source code in a new process in `tmp_path`, and asserts that it exits with 0."""

    def run_program(program):
        environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
        result = subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr

    return run_program


@pytest.fixture
def short_training(monkeypatch):
    """Reduce the number of synthetic rows and of epochs to what the small tables of these tests need."""
    monkeypatch.setattr(_distill, "SYNTHETIC_ROW_RANGE", (2000, 2000))
    monkeypatch.setattr(_student_network, "TRAINING_SAMPLE_BUDGET", 30_000)
