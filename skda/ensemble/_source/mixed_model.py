"""A mixed-effects model of sites: y = f(x) + noise_scale(x) · φ(x)·b(site) + noise, with Gaussian random effects b.

In the private functions, `Phi` of shape (n_sites, n_rows, n_basis) and `r` of shape (n_sites, n_rows) are each site's
basis values and standardised residuals. Smaller sites are padded with rows of zeros.
"""

from typing import Self

import numpy as np

from ..._numerics.rbf import KernelFeatures, estimate_median_gamma
from ..._numerics.resampling import draw_stratified_indices
from ..._utils.arrays import Array, group_indices
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.kernels import unit_rbf_kernel
from .._graph.operations import (
    clip_values,
    encode_categories,
    look_up_rows,
    make_ones,
    select_columns,
    stack_columns,
    sum_rows,
)

MAX_SLOPES = 24
N_LANDMARKS = 100
MAX_Z_SCORE = 4  # standardised features are clipped to this
MAX_SITES, MAX_ROWS_PER_SITE = 100, 80  # that the prior is fitted on
MAX_FACTORS = 3
N_ITERATIONS = 12
MAX_SMOOTH_VARIANCE = 1.0  # of the RBF features, relative to the variance of the residuals
DIAGONAL_PSEUDO_SITES = 2.0  # the fraction DIAGONAL_PSEUDO_SITES / n_sites of the diagonal prior stays beside factors


@make_stored_record
class SiteBasis:
    """The basis φ: a constant, the standardised prediction, selected features, and Nyström RBF features of those."""

    columns: Array = store_as("columns")
    landmarks: Array = store_as("landmarks")
    scale: Array = store_as("scale")  # the inverse RBF length scale of each column
    whitener: Array = store_as("whitener")
    label_mean: float = store_as("label_mean")
    label_std: float = store_as("label_std")

    @classmethod
    def fit(cls, Z: Array, y: Array, rng: np.random.Generator, relevance: Array | float = 1.0) -> Self:
        """Return the basis of the MAX_SLOPES columns of `Z` most correlated with `y`, and their Nyström RBF features.

        `Z` is standardised. `relevance` multiplies each selected column's inverse RBF length scale.
        """
        columns = np.sort(np.argsort(-abs((y - y.mean()) @ Z), kind="stable")[:MAX_SLOPES])
        Z = Z[draw_stratified_indices(len(Z), 1000, rng)][:, columns].clip(-MAX_Z_SCORE, MAX_Z_SCORE) * relevance
        gamma = estimate_median_gamma(Z)
        nystroem = KernelFeatures.fit(Z[draw_stratified_indices(len(Z), N_LANDMARKS, rng)], gamma)
        scale = np.sqrt(2 * gamma)
        column_scales = scale * relevance * np.ones(len(columns))
        return cls(columns, nystroem.landmarks * scale, column_scales, nystroem.whitener, y.mean(), y.std() or 1.0)

    @property
    def n_linear(self) -> int:
        """The number of basis functions that precede the RBF features."""
        return 2 + len(self.columns)

    def estimate_relevance(self, Z: Array, factor_loadings: Array) -> Array:
        """Return, per column, the std over the rows `Z` of the factors' partial derivative, scaled to [0.05, 1.05]."""
        U = Z[:, self.columns].clip(-MAX_Z_SCORE, MAX_Z_SCORE) * self.scale
        weights, similarities = self.whitener @ factor_loadings[self.n_linear :], unit_rbf_kernel(U, self.landmarks)
        gradients = [similarities * (landmark - u[:, None]) @ weights for u, landmark in zip(U.T, self.landmarks.T)]
        gradient_std = self.scale * np.sqrt(np.var(gradients, axis=1).sum(axis=1))
        return gradient_std / (gradient_std.max() + 1e-300) + 0.05

    def __call__[T: (Expression, Array)](self, Z: T, predicted: T, noise_scale: T) -> T:
        """Return φ for the standardised rows `Z`. The prediction's term is divided by `noise_scale` to stay linear."""
        Z = clip_values(select_columns(Z, self.columns), -MAX_Z_SCORE, MAX_Z_SCORE)
        standardized_prediction = (predicted - self.label_mean) / self.label_std / noise_scale
        rbf_features = unit_rbf_kernel(Z * self.scale, self.landmarks) @ self.whitener
        return stack_columns(make_ones(Z), standardized_prediction, Z, rbf_features)


@make_stored_record
class SiteEffects:
    """The posterior of the random effects at each known site. The last row of the arrays is for any other site."""

    site_names: Array = store_as("site_names")  # sorted
    weights: Array = store_as("weights")  # the posterior means, of shape (n_sites + 1, n_features)
    posterior_variance_fraction: Array = store_as("posterior_variance_fraction")  # of the prior variance

    @classmethod
    def fit(cls, features: Array, residuals: Array, noise_variance: Array, sites: Array) -> tuple[Self, Array]:
        """Fit Bayesian linear regression of `residuals` on `features` at each site, with N(0, I) weights.

        Also return each row's leave-one-out prediction of its residual.
        """
        site_names, site_rows = group_indices(sites)
        weights, variance_fraction = np.zeros((len(site_names) + 1, features.shape[1])), np.ones(len(site_names) + 1)
        loo_predictions = residuals.copy()
        for site, rows in enumerate(site_rows):
            noise_std = np.sqrt(noise_variance[rows])
            U, singular_values, Vt = np.linalg.svd(features[rows] / noise_std[:, None], full_matrices=False)
            squares = singular_values**2
            weights[site] = ((residuals[rows] / noise_std) @ U * singular_values / (1 + squares)) @ Vt
            leverage = np.minimum(U**2 @ (squares / (1 + squares)), 1 - 1e-9)
            loo_predictions[rows] -= (residuals[rows] - features[rows] @ weights[site]) / (1 - leverage)
            prior_variance = singular_values @ singular_values + 1e-300
            variance_fraction[site] = min(np.sum(leverage / (1 - leverage)) / prior_variance, 1)
        return cls(site_names, weights, variance_fraction), loo_predictions

    def predict_effects[T: (Expression, Array)](self, features: T, sites: T) -> T:
        """Return the dot product of each row of `features` with the weights of its site; 0 for an unknown site."""
        return sum_rows(features * look_up_rows(self.weights, encode_categories(sites, self.site_names)))

    def get_variance_fraction(self, sites: Expression) -> Expression:
        """Return the `posterior_variance_fraction` of each row's site; 1 for an unknown site."""
        return look_up_rows(self.posterior_variance_fraction, encode_categories(sites, self.site_names))


@make_stored_record
class SitePrior:
    """The prior of the random effects, b ~ N(0, diag(effect_std²) + factor_loadings factor_loadings')."""

    effect_std: Array = store_as("effect_std")
    factor_loadings: Array = store_as("factor_loadings")  # of shape (n_basis, n_factors)
    noise_variance: float = store_as("noise_variance")  # within a site
    n_sites: int = store_as("n_sites")

    @classmethod
    def fit(
        cls, basis: Array, residuals: Array, sites: Array, n_linear: int, rng: np.random.Generator, max_factors: int
    ) -> Self:
        """Fit by regularised maximum likelihood.

        The first `n_linear` columns of `basis` have one variance each, and the other columns share one.
        """
        site_rows = group_indices(sites)[1]
        site_rows = [site_rows[index] for index in draw_stratified_indices(len(site_rows), MAX_SITES, rng)]
        site_rows = [rows[draw_stratified_indices(len(rows), MAX_ROWS_PER_SITE, rng)] for rows in site_rows]
        scale, max_rows = np.sqrt(np.mean(residuals**2)) + 1e-300, max(map(len, site_rows))
        Phi = np.array([np.pad(basis[rows], [(0, max_rows - len(rows)), (0, 0)]) for rows in site_rows])
        r = np.array([np.pad(residuals[rows] / scale, (0, max_rows - len(rows))) for rows in site_rows])
        is_observed = np.arange(max_rows) < np.array([len(rows) for rows in site_rows])[:, None]
        loadings = np.zeros((basis.shape[1], 0))
        variances, noise_variance = _fit_variances(Phi, r, is_observed, n_linear, loadings)
        if n_factors := min(max_factors, len(site_rows) // 4):
            loadings = _fit_factor_loadings(Phi, r, variances, noise_variance, n_factors)
            loadings /= np.maximum(abs(Phi @ loadings).max(axis=(0, 1)) / abs(r).max(), 1)
            remaining_variances, noise_variance = _fit_variances(Phi, r, is_observed, n_linear, loadings)
            variances = np.maximum(remaining_variances, variances * min(DIAGONAL_PSEUDO_SITES / len(site_rows), 1))
        return cls(scale * np.sqrt(variances), scale * loadings, scale**2 * noise_variance, len(site_rows))

    def scale_basis[T: (Expression, Array)](self, basis: T) -> T:
        """Multiply `basis` by a factor of the prior covariance, so that the weights of the result are N(0, I)."""
        return stack_columns(basis * self.effect_std, basis @ self.factor_loadings)


def _compute_precisions(Phi: Array, variances: Array, noise_variance: float, loadings: Array) -> Array:
    """Return the inverse covariance of each site's residuals, of shape (n_sites, n_rows, n_rows)."""
    scaled = np.concatenate([Phi * np.sqrt(variances), Phi @ loadings], axis=2)
    return np.linalg.inv(scaled @ scaled.mT + noise_variance * np.eye(Phi.shape[1]))


def _fit_variances(Phi: Array, r: Array, is_observed: Array, n_linear: int, loadings: Array) -> tuple[Array, float]:
    """Return the prior variance of each basis function, and the noise variance, for fixed factor `loadings`.

    This is MacKay's fixed-point update: variance ← Σ (posterior mean)² / Σ (effective degrees of freedom).
    """
    variances, noise_variance = np.full(Phi.shape[2], 0.3 / (n_linear - 1)), 0.3
    variances[0] = variances[n_linear:] = 0.3
    slopes, smooth = slice(2, n_linear), slice(n_linear, None)
    for _ in range(N_ITERATIONS):
        precision = _compute_precisions(Phi, variances, noise_variance, loadings)
        dual = np.matvec(precision, r)
        squares = np.sum((variances * np.vecmat(dual, Phi)) ** 2, axis=0)
        degrees = variances * np.einsum("sij,sij->j", Phi, precision @ Phi)
        # Slope variances shrink to their pooled estimate, and pseudo-counts keep every variance positive.
        pooled_slope = (squares[slopes].sum() + 1e-3 / n_linear) / (degrees[slopes].sum() + 1)
        variances[:2] = (squares[:2] + 0.01) / (degrees[:2] + 0.1)
        variances[slopes] = (squares[slopes] + pooled_slope) / (degrees[slopes] + 1)
        variances[smooth] = min((squares[smooth].sum() + 0.01) / (degrees[smooth].sum() + 1), MAX_SMOOTH_VARIANCE)
        noise_variance = max(noise_variance * np.sum(dual**2) / np.einsum("sii,si", precision, is_observed), 1e-4)
    return variances, noise_variance


def _fit_factor_loadings(Phi: Array, r: Array, variances: Array, noise_variance: float, n_factors: int) -> Array:
    """Return loadings of shape (n_basis, n_factors) from factor analysis of the site effects, by EM.

    Each column of loadings has the prior N(0, diag(variances)).
    """
    std, n_basis = np.sqrt(variances), len(variances)
    F = Phi * std
    diagonal_variances = variances * min(DIAGONAL_PSEUDO_SITES / len(F) + 0.1, 1)
    projection = F.mT @ _compute_precisions(Phi, diagonal_variances, noise_variance, np.zeros((n_basis, 0)))
    grams, moments = projection @ F, np.matvec(projection, r)
    effects = np.linalg.solve(grams + np.eye(n_basis), moments[..., None])[..., 0]
    _, singular_values, Vt = np.linalg.svd(effects / np.sqrt(len(F)), full_matrices=False)
    L, n_unknowns = Vt[:n_factors].T * singular_values[:n_factors], n_factors * n_basis
    for _ in range(N_ITERATIONS):
        covariances = np.linalg.inv(L.T @ grams @ L + np.eye(n_factors))
        scores = np.matvec(covariances, moments @ L)
        second_moments = covariances + scores[:, :, None] * scores[:, None]
        system = np.tensordot(second_moments, grams, (0, 0)).transpose(0, 2, 1, 3).reshape(n_unknowns, n_unknowns)
        L = np.linalg.solve(system + np.eye(n_unknowns), (scores.T @ moments).ravel()).reshape(n_factors, n_basis).T
        L = L @ np.linalg.cholesky(second_moments.mean(axis=0))  # rescales the scores to unit variance
    return std[:, None] * L


def subtract_site_effects(Z: Array, y: Array, sites: Array, rng: np.random.Generator) -> Array:
    """Return `y` minus the estimated random effects of `sites`. The fixed effect is a smooth function of `Z`."""
    basis = SiteBasis.fit(Z, y, rng)
    F = basis(Z, np.full(len(y), basis.label_mean), np.ones(len(y)))
    prior_precision = np.full(F.shape[1], 1 / 4)
    prior_precision[:2], prior_precision[2 : basis.n_linear] = 1e-6, len(basis.columns) / 2
    labels, site_rows = (y - basis.label_mean) / basis.label_std, group_indices(sites)[1]
    random_features, noise_variance = np.ones((len(y), 1)), 0.3  # the first iteration has only random intercepts
    for iteration in range(3):
        # Generalised least squares, with each site's covariance inverted by the Woodbury identity.
        augmented = np.column_stack([F, labels])
        gram = augmented.T @ augmented
        for rows in site_rows:
            cross = random_features[rows].T @ augmented[rows]
            site_gram = random_features[rows].T @ random_features[rows] + noise_variance * np.eye(len(cross))
            gram -= cross.T @ np.linalg.solve(site_gram, cross)
        fixed_effect = F @ np.linalg.solve(gram[:-1, :-1] + noise_variance * np.diag(prior_precision), gram[:-1, -1])
        if iteration < 2:
            linear_basis = np.column_stack([F[:, 0], fixed_effect, F[:, 2 : basis.n_linear]])
            prior = SitePrior.fit(linear_basis, labels - fixed_effect, sites, basis.n_linear, rng, 0)
            random_features, noise_variance = prior.scale_basis(linear_basis), prior.noise_variance
    effects, _ = SiteEffects.fit(random_features, labels - fixed_effect, np.full(len(y), noise_variance), sites)
    return y - basis.label_std * effects.predict_effects(random_features, sites)
