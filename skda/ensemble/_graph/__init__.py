"""Typed expressions, the operations that they are built from, and their evaluation.

A fitted model is a graph of these operations. Saved models refer to an operation by its registered name, so its result
must never change, and it takes every constant as an argument. Nothing here depends on how a model is fitted.
"""

from . import imputer, kernels, operations, sites, trees, user_estimators  # importing them registers their operations

__all__ = ["imputer", "kernels", "operations", "sites", "trees", "user_estimators"]
