"""Feature augmentation."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import TARGET, Domains
from .._data.scaling import Standardizer
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table, make_block_slices, map_blocks
from .._utils.parameters import with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ..base._calibration import CalibratingRegressor
from ..base._meta import MetaRegressor
from ..base._ridge import AutoRidge
from ._mapping import MAX_DENSE_CELLS

MAX_CALIBRATION_ROWS = 2000  # per domain, for fitting the label calibration


@register_public("skda")
@with_parameters
class FeatureAugmentationRegressor(CalibratingRegressor, MetaRegressor):
    """Give every feature a shared copy and one copy per domain, then fit ``estimator``.

    A row of domain a becomes [x, 0, ..., x, ..., 0], where x is its standardised features and a constant.
    A penalised regressor then puts common effects on the shared copy. Features that are mostly zeros
    are scaled but not centred, so sparse input stays sparse.
    The default ``estimator`` is `~skda.base.AutoRidge`, which does not standardise again.

    Attributes
    ----------
    estimator_ : regressor
        The clone fitted on the augmented rows: shared columns, the target's, then each source's.

    References
    ----------
    Daumé III, "Frustratingly Easy Domain Adaptation", 2007.

    Examples
    --------
    >>> from skda import FeatureAugmentationRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = FeatureAugmentationRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.estimator_.n_features_in_ == 3 * (X.shape[1] + 1)
    True
    """

    _requires_numeric_input = True
    _needs_target_labels = True

    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _n_domains: int = store_as("n_domains", init=False)  # the number of per-domain copies; 0 without target labels
    _is_sparse: bool = store_as("is_sparse", init=False)

    def _make_default_estimator(self) -> Any:
        """Return the regressor that is used when ``estimator`` is None."""
        return AutoRidge(standardize=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the feature scaler and the label calibration, then ``estimator_`` on the augmented labelled rows."""
        sample = domains.pool_labelled()
        weighted = sample.drop_zero_weight_rows()
        scaler = Standardizer.fit(weighted.X, weighted.weight, drop_constant=True)
        is_mostly_zero = ((weighted.X != 0).T @ weighted.weight)[scaler.columns] < 0.499 * weighted.weight.sum()
        self._feature_scaler = replace(scaler, mean=np.where(is_mostly_zero, 0, scaler.mean))
        self._n_domains = len(domains.source_names) + 1 if len(domains.target) else 0
        n_augmented_columns = (self._n_domains + 1) * (len(self._feature_scaler.columns) + 1)
        self._is_sparse = sparse.issparse(sample.X)
        if not self._is_sparse and len(sample) * n_augmented_columns > MAX_DENSE_CELLS:
            raise ValueError(
                f"X would be augmented to a dense array of {len(sample):,} x {n_augmented_columns:,}, over the limit "
                f"of {MAX_DENSE_CELLS:,} cells. Use fewer sources in source_domain, or AutoTransferRegressor."
            )
        if self._should_calibrate(domains):
            self._calibrate_with_source_model(domains.to_canonical(), rng)
            sample = replace(sample, y=np.vstack([self._to_target_units(domains.source.y), domains.target.y]))
        self.estimator_ = fit_weighted_clone(
            self._get_base_estimator(), replace(sample, X=self._augment_features(sample.X, sample.domain)), rng
        )

    def _calibrate_with_source_model(self, domains: Domains, rng: np.random.Generator) -> None:
        """Set ``label_offset_`` and ``label_gain_`` from the target predictions of a model fitted on the source."""
        source, target = (
            sample[draw_stratified_indices(len(sample), MAX_CALIBRATION_ROWS, rng)]
            for sample in (domains.source, domains.target)
        )
        model = fit_weighted_clone(
            self._get_base_estimator(), replace(source, X=self._build_shared_copy(source.X)), rng
        )
        predictions = predict_2d(model, self._build_shared_copy(target.X))
        self._fit_label_calibration(Standardizer.fit(source.y, source.weight), target, predictions)

    def _standardize_with_intercept(self, X: Table) -> Array:
        """Return `X` standardised, as a dense array with a last column of ones."""
        return np.column_stack([self._feature_scaler(X), np.ones(X.shape[0])])

    def _build_shared_copy(self, X: Table) -> Table:
        """Return `_standardize_with_intercept` of `X`, in CSR format if the training data was sparse."""
        if not self._is_sparse:
            return self._standardize_with_intercept(X)
        blocks = [sparse.csr_array(self._standardize_with_intercept(X[rows])) for rows in make_block_slices(*X.shape)]
        return sparse.vstack(blocks, format="csr")

    def _augment_features(self, X: Table, domain: Array) -> Table:
        """Return the shared copy of `X`, then one copy per domain code, which is 0 in rows of another `domain`."""
        if self._is_sparse:
            Z = self._build_shared_copy(X)
            domain_copies = [sparse.diags_array((domain == code).astype(float)) @ Z for code in range(self._n_domains)]
            return sparse.hstack([Z, *domain_copies], format="csr")
        copies = np.zeros((len(domain), 1 + self._n_domains, len(self._feature_scaler.columns) + 1))
        for rows in make_block_slices(*X.shape):
            block = copies[rows]
            block[:, 0] = Z = self._standardize_with_intercept(X[rows])
            if self._n_domains:
                block[np.arange(len(Z)), 1 + domain[rows]] = Z
        return copies.reshape(len(domain), -1)

    def _predict(self, X: Table) -> Array:
        """Return the predictions of ``estimator_`` for `X` augmented as target rows, of shape (n_rows, n_outputs)."""

        def predict_block(block: Table) -> Array:
            return predict_2d(self.estimator_, self._augment_features(block, np.full(block.shape[0], TARGET)))

        return map_blocks(predict_block, X, min_rows=4096)
