"""The convergence warning shared by the iterative solvers."""

import warnings

from sklearn.exceptions import ConvergenceWarning


def warn_not_converged(solver_name: str, max_iter: int) -> None:
    """Emit a ConvergenceWarning that the solver `solver_name` stopped at `max_iter` iterations."""
    message = f"{solver_name} did not converge within max_iter={max_iter} iterations. Increase max_iter."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
