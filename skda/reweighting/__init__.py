"""The base class and the utilities for implementing an importance-weighting estimator."""

from .._data.scaling import ScaledRows
from .._numerics.rbf import KernelFeatures
from ._importance import ImportanceWeightingRegressor

__all__ = ["ImportanceWeightingRegressor", "KernelFeatures", "ScaledRows"]
