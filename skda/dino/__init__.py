"""The classes that a fitted `~skda.DINORegressor` stores: its two algorithms and their basis."""

from ._basis import DomainBasis
from ._init import DINOProcess
from ._train import DINONetwork

__all__ = ["DINONetwork", "DINOProcess", "DomainBasis"]
