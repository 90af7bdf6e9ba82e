"""Unconstrained least-squares importance fitting, plain and relative."""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from .._data.scaling import ScaledRows
from .._numerics.resampling import assign_folds
from .._utils.arrays import Array, make_block_slices
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_float, require_sequence_of, with_parameters
from .._utils.public import register_public
from .._utils.threads import limit_blas_threads
from ._rbf_ratio import MAX_TUNING_ROWS, N_FOLDS, RBFRatioRegressor, compute_rbf_basis


def compute_weighted_moments(features: Array, weights: Array) -> tuple[Array, Array]:
    """Return the second moment Σ p_i f_i f_i' and the first Σ p_i f_i, for rows f_i of `features` and `weights` p."""
    scaled_features = features * np.sqrt(weights)[:, None]
    return scaled_features.T @ scaled_features, weights @ features


def solve_nonnegative_ridge(second_moment: Array, target_mean: Array, penalty: float) -> Array:
    """Return the a ≥ 0 that minimises a'(second_moment + penalty D²)a / 2 - target_mean·a.

    D = diag(√diag(second_moment) + 0.001), so that `penalty` is relative to the scale of each basis function.
    """
    scales, n_basis = np.sqrt(second_moment.diagonal()) + 1e-3, len(target_mean)
    cholesky = np.linalg.cholesky(second_moment / np.outer(scales, scales) + penalty * np.eye(n_basis))
    return nnls(cholesky.T, np.linalg.solve(cholesky, target_mean / scales), maxiter=100 * n_basis)[0] / scales


@register_public("skda")
@with_parameters
class ULSIFRegressor(RBFRatioRegressor):
    """uLSIF and RuLSIF: fit ``estimator`` with a least-squares estimate of the density ratio.

    With r = ``relative``, w is a sum of Gaussian RBFs that minimises
    r/2 · mean_target w² + (1 - r)/2 · mean_source w² - mean_target w, plus a penalty. The bandwidth
    and the penalty minimise the same loss on held-out rows. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    gamma_, alpha_ : float
        The selected ``gamma`` and ``alpha``.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Kanamori, Hido and Sugiyama, "A Least-squares Approach to Direct Importance Estimation", 2009. Yamada
    et al., "Relative Density-Ratio Estimation for Robust Distribution Comparison", 2011.

    Examples
    --------
    >>> from skda import ULSIFRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift()
    >>> plain, relative = (ULSIFRegressor(relative=r).fit(X, y, X_target=X_target) for r in (0, 0.5))
    >>> relative.effective_sample_size_ > plain.effective_sample_size_
    True
    """

    relative: float = make_parameter(
        require_float(0, 1),
        "The r in the estimated ratio p_target / (r p_target + (1 - r) p_source), which never exceeds 1/r.",
        default=0.0,
    )
    alpha: Any = make_parameter(
        POSITIVE | require_sequence_of(POSITIVE) | NONE,
        "The ridge penalty, or a sequence of candidates. None searches 0.01, 0.1 and 1.",
        default=None,
    )

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Select `gamma_` and `alpha_` by cross-validation, and fit the RBF coefficients on `source` and `target`."""
        gammas = self._initialize_basis(source, target, rng)
        penalties = np.atleast_1d([1.0, 0.1, 0.01] if self.alpha is None else self.alpha).astype(float)
        gamma_index, penalty_index = 0, 0
        if len(gammas) * len(penalties) > 1 and min(len(source), len(target)) >= N_FOLDS:
            with limit_blas_threads():
                losses = self._compute_cv_losses(
                    gammas, penalties, source.subset(MAX_TUNING_ROWS, rng), target.subset(MAX_TUNING_ROWS, rng)
                )
            gamma_index, penalty_index = divmod(int(losses.argmin()), len(penalties))
        self.gamma_, self.alpha_ = float(gammas[gamma_index]), float(penalties[penalty_index])
        source_moment, _ = self._compute_basis_moments(source)
        target_moment, target_mean = self._compute_basis_moments(target)
        second_moment = self._interpolate_moments(source_moment, target_moment)
        self._coefficients = solve_nonnegative_ridge(second_moment, target_mean, self.alpha_)

    def _interpolate_moments(self, source_moment: Array, target_moment: Array) -> Array:
        """Return (1 - relative) * `source_moment` + relative * `target_moment`, the moment of the mixture density."""
        return (1 - self.relative) * source_moment + self.relative * target_moment

    def _compute_basis_moments(self, rows: ScaledRows) -> list[Array]:
        """Return the weighted second moment and the weighted mean of the RBF basis over `rows`, computed in blocks."""
        weights = rows.share
        block_moments = [
            compute_weighted_moments(self._compute_basis(rows[block]), weights[block])
            for block in make_block_slices(len(rows), self.n_components + rows.X.shape[1], 2048)
        ]
        return [np.sum(summands, axis=0) for summands in zip(*block_moments)]

    def _compute_cv_losses(self, gammas: Array, penalties: Array, source: ScaledRows, target: ScaledRows) -> Array:
        """Return the cross-validated uLSIF loss plus one standard error, of shape (len(gammas), len(penalties)).

        The standard error penalises a high-variance ratio, whose estimated loss can be low by chance.
        """
        source_distances, target_distances = (rows.map(self._compute_centre_distances) for rows in (source, target))
        target_folds, column_masks = self._assign_target_folds(target_distances)
        source_folds = assign_folds(len(source), N_FOLDS)
        losses = []
        for gamma in gammas:
            source_basis = compute_rbf_basis(source_distances, gamma)
            target_basis = compute_rbf_basis(target_distances, gamma)
            source_ratios, target_ratios = (np.empty((len(rows), len(penalties))) for rows in (source, target))
            for fold, is_usable in enumerate(column_masks):
                is_source_train, is_target_train = source_folds != fold, target_folds != fold
                source_moment, _ = compute_weighted_moments(
                    source_basis[is_source_train], source.share[is_source_train] / source.share[is_source_train].sum()
                )
                target_moment, target_mean = compute_weighted_moments(
                    target_basis[is_target_train], target.share[is_target_train] / target.share[is_target_train].sum()
                )
                second_moment = self._interpolate_moments(source_moment, target_moment)[np.ix_(is_usable, is_usable)]
                coefficients = np.zeros((len(target_mean), len(penalties)))
                coefficients[is_usable] = np.column_stack(
                    [solve_nonnegative_ridge(second_moment, target_mean[is_usable], penalty) for penalty in penalties]
                )
                source_ratios[~is_source_train] = source_basis[~is_source_train] @ coefficients
                target_ratios[~is_target_train] = target_basis[~is_target_train] @ coefficients
            domain_terms = [
                (source.share, (1 - self.relative) / 2 * source_ratios**2),
                (target.share, self.relative / 2 * target_ratios**2 - target_ratios),
            ]
            variance = sum(
                weights**2 @ (row_losses - weights @ row_losses) ** 2 for weights, row_losses in domain_terms
            )
            losses.append(sum(weights @ row_losses for weights, row_losses in domain_terms) + np.sqrt(variance))
        return np.array(losses)
