"""The base class of the alignment methods, and the test that decides whether they align the domains.

Alignment corrects a change of instrument, but removes a real difference between populations. A target that is a
subpopulation of the source stays within the source's support, where a source model needs no correction. So the domains
are aligned only if enough target rows lie outside an ellipsoid that contains most of the source.
"""

from typing import Any

import numpy as np
from scipy.stats import betabinom

from .._data.domains import Domains, Sample
from .._data.scaling import ScaledRows
from .._numerics.linalg import compute_cholesky, invert_factor, solve_lower_triangular
from .._utils.arrays import Array
from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.threads import limit_blas_threads
from ..base._meta import MetaRegressor
from ..gaussian_process._neural_kernel import NeuralKernelRegressor
from ._domain_moments import DomainMoments, standardize_jointly

MAX_ELLIPSOID_ROWS = 500  # in each of: the source's training half, its held-out half, and the target
ELLIPSOID_COVERAGE = 0.9  # the fraction of source rows inside the ellipsoid
RELATIVE_RIDGE = 1e-3  # added to the covariance's diagonal, as a fraction of the mean variance
MIN_DISPERSION_RATIO = 0.1  # a target whose dispersion is below this fraction of the source's is in other units
SIGNIFICANCE_LEVEL = 0.01  # the false positive rate of `is_outside_fraction_significant`


def compute_mahalanobis_norms(covariance_root: Array, rows: Array) -> Array:
    """Return √(x' C⁻¹ x) for each row x of `rows`, where C = R'R + ridge I and R is `covariance_root`, of shape (m, d).

    The ridge is RELATIVE_RIDGE times the mean diagonal element of R'R.
    """
    ridge = RELATIVE_RIDGE * np.vdot(covariance_root, covariance_root) / covariance_root.shape[1] + 1e-100
    if len(covariance_root) >= covariance_root.shape[1]:
        factor = compute_cholesky(covariance_root.T @ covariance_root, ridge)
        return np.linalg.norm(rows @ invert_factor(factor).T, axis=1)
    # For m < d, Woodbury's identity needs only an (m, m) factorisation.
    factor = compute_cholesky(covariance_root @ covariance_root.T, ridge)
    projections = solve_lower_triangular(factor, covariance_root @ rows.T)
    return np.sqrt(np.maximum((rows**2).sum(axis=1) - (projections**2).sum(axis=0), 0) / ridge)


def compute_outside_fraction(source: ScaledRows, target: Array) -> float:
    """Return the fraction of `target` rows outside the ellipsoid that contains ELLIPSOID_COVERAGE of `source`.

    The even rows of `source` set the ellipsoid's centre and covariance, and the odd rows its radius. Return 1 if
    `source` has under 2 rows, or if the dispersion of `target` (the median Mahalanobis distance to its mean) is below
    MIN_DISPERSION_RATIO times that of `source`.
    """
    if len(source) < 2:
        return 1.0
    train_rows, held_out_rows = source[::2], source[1::2]
    train_weight = source.weight[::2] / source.weight[::2].sum()
    mean = train_weight @ train_rows
    deviations = np.vstack([held_out_rows - mean, target - mean, target - target.mean(axis=0)])
    distances = compute_mahalanobis_norms(np.sqrt(train_weight)[:, None] * (train_rows - mean), deviations)
    source_distances, target_distances, within_target_distances = np.split(
        distances, [len(held_out_rows), len(held_out_rows) + len(target)]
    )
    if len(target) > 2 and np.median(within_target_distances) < MIN_DISPERSION_RATIO * np.median(source_distances):
        return 1.0
    return float(np.mean(target_distances > (1 + 1e-6) * np.quantile(source_distances, ELLIPSOID_COVERAGE)))


def is_outside_fraction_significant(outside_fraction: float, n_source: int, n_target: int) -> bool:
    """Return whether `outside_fraction` rejects, at SIGNIFICANCE_LEVEL, that the target has the source's distribution.

    The ellipsoid's radius is estimated from half of the `n_source` rows, so under that hypothesis the number of the
    `n_target` rows outside it is beta-binomial, not binomial.
    """
    n_held_out, n_target = min(n_source // 2, MAX_ELLIPSOID_ROWS), min(n_target, MAX_ELLIPSOID_ROWS)
    n_inside = ELLIPSOID_COVERAGE * (n_held_out + 1)
    p_value = betabinom.sf(round(outside_fraction * n_target) - 1, n_target, n_held_out + 1 - n_inside, n_inside)
    return bool(p_value < SIGNIFICANCE_LEVEL)


def make_min_outside_share_parameter(default: float) -> Any:
    """Return the declaration of the constructor parameter ``min_outside_share``, with this `default`."""
    return make_parameter(
        require_float(0, 1, "[]"),
        """The domains are aligned only if at least this fraction of the target rows lies outside the ellipsoid that
        contains 90% of the source rows, and the excess over 10% is statistically significant. ``outside_share_`` is
        the observed fraction. 0 always aligns.""",
        default=default,
    )


@with_parameters
class AligningRegressor(MetaRegressor):
    """Base class of the meta-estimators that align the domains' features if the target leaves the source's support."""

    min_outside_share: float = make_min_outside_share_parameter(0.25)

    _requires_numeric_input = True
    _aligns_joint_distribution = False  # if True, source rows with equal features and unequal labels are distinct

    def _make_default_estimator(self) -> Any:
        """Return the regressor that is used when ``estimator`` is None."""
        return NeuralKernelRegressor()

    def _compute_moments_if_shifted(
        self, domains: Domains, rng: np.random.Generator
    ) -> tuple[DomainMoments, DomainMoments] | None:
        """Return the jointly standardised (source, target) moments of `domains`, and set ``outside_share_``.

        Return None if there is no target, or if the test of ``min_outside_share`` does not call for alignment.
        """
        if not domains.has_target:
            return None
        source_sample = domains.source
        if not self._aligns_joint_distribution:
            source_sample = Sample.from_arrays(source_sample.X, weight=source_sample.weight)
        source, target = standardize_jointly(
            DomainMoments.from_sample(source_sample), DomainMoments.from_sample(Sample.from_arrays(domains.X_target))
        )
        with limit_blas_threads():
            self.outside_share_ = compute_outside_fraction(
                source.draw_scaled_rows(2 * MAX_ELLIPSOID_ROWS, rng),
                target.draw_scaled_rows(MAX_ELLIPSOID_ROWS, rng)[:],
            )
        should_align = not self.min_outside_share or (
            self.outside_share_ >= self.min_outside_share
            and is_outside_fraction_significant(self.outside_share_, len(source), len(target))
        )
        return (source, target) if should_align else None
