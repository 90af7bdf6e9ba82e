"""Environment variables that must be set before NumPy and Matplotlib are imported, and the Hypothesis profile."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # otherwise check_estimator skips a check
os.environ["MPLBACKEND"] = "Agg"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in parallel

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")
