"""The base class of the methods that map both domains into a common feature space, and then fit a regressor."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains
from .._data.scaling import ScaledRows, Standardizer
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import with_parameters
from .._utils.serialization import store_as
from ._alignment import AligningRegressor
from ._domain_moments import DomainMoments

MAX_DENSE_CELLS = 10**9  # the limit on n_rows * n_columns of a dense array that is passed to the base estimator


@with_parameters
class FeatureMapRegressor(AligningRegressor):
    """Base class that fits ``estimator`` on mapped rows. A subclass learns one map per domain, of standardised rows."""

    _max_features = 5000

    _feature_scaler: Standardizer | None = store_as("feature_scaler", init=False)  # None if nothing is aligned

    @abstractmethod
    def _fit_maps(self, source: DomainMoments, target: DomainMoments, rng: np.random.Generator) -> None:
        """Fit `_map_source` and `_map_target` on the jointly standardised `source` and `target`."""

    @abstractmethod
    def _map_source(self, Z: Array) -> Array:
        """Return the standardised source rows `Z` in the common feature space."""

    @abstractmethod
    def _map_target(self, Z: Array) -> Array:
        """Return the standardised target rows `Z` in the common feature space."""

    def _check_limits(self, domains: Domains) -> None:
        """Also raise ValueError if `domains` has a target and the source has over MAX_DENSE_CELLS cells."""
        super()._check_limits(domains)
        if domains.has_target and len(domains.source) * self.n_features_in_ > MAX_DENSE_CELLS:
            raise ValueError(
                f"X has {len(domains.source):,} rows and {self.n_features_in_:,} features, but {type(self).__name__} "
                f"converts it to a dense array of at most {MAX_DENSE_CELLS:,} cells. Put TruncatedSVD before it in a "
                "Pipeline, or use fewer rows."
            )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the maps if the domains need alignment, then fit ``estimator_`` on the mapped labelled rows."""
        alignment_rng, estimator_rng = rng.spawn(2)
        self._feature_scaler = None
        if moments := self._compute_moments_if_shifted(domains, alignment_rng):
            self._feature_scaler = moments[0].feature_scaler
            self._fit_maps(*moments, alignment_rng)
            source, target = domains.source, domains.target
            mapped_source = ScaledRows(source.X, source.weight, self._feature_scaler).map(self._map_source, 1024)
            mapped_target = self._transform_target_rows(target.X) if len(target) else mapped_source[:0]
            domains = replace(domains, source=replace(source, X=mapped_source), target=replace(target, X=mapped_target))
        self.estimator_ = fit_weighted_clone(self._get_base_estimator(), domains.pool_labelled(), estimator_rng)

    def _transform_target_rows(self, X: Table) -> Table:
        """Return the raw target rows `X` standardised and mapped, or unchanged if the domains are not aligned."""
        return X if self._feature_scaler is None else self._map_target(self._feature_scaler(X))

    def _predict(self, X: Table) -> Array:
        """Return the predictions of ``estimator_`` for the mapped target rows `X`, of shape (n_rows, n_outputs)."""
        return map_blocks(
            lambda block: predict_2d(self.estimator_, self._transform_target_rows(block)), X, min_rows=4096
        )
