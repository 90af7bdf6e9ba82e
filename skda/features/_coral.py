"""Correlation alignment."""

from dataclasses import replace

import numpy as np

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains
from .._data.scaling import Standardizer
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import BOOLEAN, NONE, make_parameter, require_float, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._alignment import AligningRegressor
from ._domain_moments import DomainMoments
from ._eigendecomposition import compute_matrix_power


@register_public("skda")
@with_parameters
class CORALRegressor(AligningRegressor):
    """CORAL: map the target's features so that their covariance is the source's, then use ``estimator``.

    It suits a change of instrument, where the same sample gives different feature values, and needs no target label.
    Target rows are mapped to the source's raw units, so ``estimator`` receives the source rows unchanged. The default
    ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    alignment_ : ndarray of shape (n_features, n_features)
        C_target^(-1/2) C_source^(1/2), for the correlation matrices. Absent if nothing is aligned.
    estimator_ : regressor
        The clone fitted on the source rows and the aligned, labelled target rows.

    References
    ----------
    Sun, Feng and Saenko, "Return of Frustratingly Easy Domain Adaptation", 2016.

    Examples
    --------
    >>> from skda import CORALRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift()
    >>> new_instrument = 1.5 * X + 2
    >>> CORALRegressor().fit(X, y, X_target=new_instrument).score(new_instrument, y) > 0.9
    True
    """

    shrinkage: float | None = make_parameter(
        require_float(0, 1, "[]") | NONE,
        """The weight of the identity matrix in both correlation matrices. With 1, the standard deviations are not
        aligned either. None is d / (d + u), for d features and u target rows.""",
        default=None,
    )
    align_means: bool = make_parameter(BOOLEAN, "Whether to shift the target's mean to the source's too.", default=True)

    _max_features = 5000

    _source_scaler: Standardizer = store_as("source_scaler", init=False)
    _target_scaler: Standardizer = store_as("target_scaler", init=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the map if the domains need alignment, then ``estimator_`` on the source and the mapped target rows."""
        alignment_rng, estimator_rng = rng.spawn(2)
        if moments := self._compute_moments_if_shifted(domains, alignment_rng):
            self._fit_alignment(*moments)
            if len(domains.target):
                domains = replace(domains, target=replace(domains.target, X=self._align_rows(domains.target.X)))
        self.estimator_ = fit_weighted_clone(self._get_base_estimator(), domains.pool_labelled(), estimator_rng)

    def _fit_alignment(self, source: DomainMoments, target: DomainMoments) -> None:
        """Set ``alignment_`` from the shrunk correlation matrices, and the scalers applied before and after it."""
        means = np.array([source.domain_scaler.mean, target.domain_scaler.mean])
        stds = np.array([source.domain_scaler.scale, target.domain_scaler.scale])
        n_varying, columns = max(int(stds.any(axis=0).sum()), 1), np.arange(stds.shape[1])
        shrinkage = n_varying / (n_varying + len(target)) if self.shrinkage is None else self.shrinkage
        source_correlation, target_correlation = (
            (1 - shrinkage) * replace(moments, feature_scaler=moments.domain_scaler).covariance
            for moments in (source, target)
        )
        source_correlation[columns, columns] = target_correlation[columns, columns] = 1
        self.alignment_ = compute_matrix_power(target_correlation, -0.5) @ compute_matrix_power(source_correlation, 0.5)
        varies_in_both = stds.all(axis=0)
        target_scale = np.where(varies_in_both, stds[1], stds.max(axis=0))
        log_std_ratio = np.log(np.where(varies_in_both, stds[0] * target.domain_scaler.inverse_scale, 1))
        # Shrink each log ratio r by the factor max(1 - v / r², 0), where v is its sampling variance: about 2 / u for
        # u target rows.
        log_std_ratio *= np.maximum(1 - 2 * shrinkage / (n_varying * (1 - shrinkage) * log_std_ratio**2 + 1e-300), 0)
        source_scale = target_scale * np.exp(log_std_ratio)
        self._target_scaler = Standardizer(means[1], target_scale, columns)
        self._source_scaler = Standardizer(means[0 if self.align_means else 1], source_scale, columns)

    def _align_rows(self, X: Table) -> Table:
        """Return the target rows `X` mapped to the source's raw units, or unchanged if the domains are not aligned."""
        if not hasattr(self, "alignment_"):
            return X
        return self._source_scaler.inverse_transform(self._target_scaler(X) @ self.alignment_)

    def _predict(self, X: Table) -> Array:
        """Return the predictions of ``estimator_`` for the aligned target rows `X`, of shape (n_rows, n_outputs)."""
        return map_blocks(lambda block: predict_2d(self.estimator_, self._align_rows(block)), X, min_rows=4096)
