"""Synthetic and real data sets for domain adaptation in regression."""

from ._split import split_by_quantile
from ._sprites import make_sprites
from ._superconductivity import fetch_superconductivity
from ._synthetic import make_curves, make_shift

__all__ = ["fetch_superconductivity", "make_curves", "make_shift", "make_sprites", "split_by_quantile"]
