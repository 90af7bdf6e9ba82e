"""Transfer tasks on which the default estimator is developed and validated. See doc/training.rst."""
