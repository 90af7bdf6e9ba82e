"""The prior covariance of each component between two sets of rows."""

from typing import Any, NamedTuple

import numpy as np

from .layers import soft_clip
from .records import N_BASES, TERMS, Hyperparameters, Rows, Tensor


class AdaptiveKernels(NamedTuple):
    """The kernels that have a hyperparameter per column, each of shape (K, n_a, n_b)."""

    slopes: Tensor  # shared and per site
    matern: Tensor  # Matérn 3/2
    rbf: Tensor
    matern_decay: Tensor  # exp(-√3 distance), for the derivative in a length scale


def expand_basis(xp: Any, rows: Rows) -> Tensor:
    """Return the columns in each of the first N_BASES channels, of shape (n, N_BASES C)."""
    clipped = rows.clipped_columns
    absolute, interaction = 1.7 * xp.sqrt(1 + clipped * clipped) - 2.2, clipped * rows.clipped_prediction
    return xp.concat([rows.columns, clipped, absolute, interaction], axis=1)


def compute_fixed_kernels(xp: Any, a: Rows, b: Rows) -> dict[str, Tensor]:
    """Return, by their names in TERMS, the kernels of shape (n_a, n_b) that depend on no hyperparameter."""
    transpose = xp.matrix_transpose
    kernels = {"prediction": xp.exp(-0.25 * xp.square(a.clipped_prediction - transpose(b.clipped_prediction)))}
    if a.leaves is not None:  # a triangular kernel in each tree
        distances = xp.abs(xp.expand_dims(transpose(a.leaves), axis=2) - xp.expand_dims(transpose(b.leaves), axis=1))
        kernels["leaves"] = similarity = 1 - xp.mean(xp.minimum(distances, 1.0), axis=0)
        kernels["near leaves"] = similarity * np.ones(1) * similarity * similarity  # in float64
    if a.principal_components is not None:
        kernels["principal components"] = a.principal_components @ transpose(b.principal_components)
    if a.new_categories is not None:
        codes = xp.expand_dims(a.new_categories, axis=1)
        kernels["new categories"] = xp.sum(xp.equal(codes, b.new_categories) * (codes > 0) * 1.0, axis=2)
    if a.times is not None:
        gaps = xp.abs(a.times - transpose(b.times))
        kernels["random walk"] = xp.abs(a.times) + xp.abs(transpose(b.times)) - gaps
        kernels["autocorrelation"] = xp.exp(-7.0 * gaps)
    if a.sites is not None:
        kernels["site offset"] = is_same_site = xp.equal(a.sites, transpose(b.sites)) * 1.0
        if a.times is not None:
            kernels["site random walk"] = is_same_site * kernels["random walk"]
        if a.site_effects is not None:
            kernels["site effects"] = is_same_site * (a.site_effects @ transpose(b.site_effects))
        if a.site_factors is not None:
            kernels["site factors"] = is_same_site * (a.site_factors @ transpose(b.site_factors))
    return kernels


def _compute_fixed_diagonals(xp: Any, rows: Rows) -> dict[str, Tensor]:
    """Return the diagonals of the results of `compute_fixed_kernels` that are not 1."""
    linear = {
        "principal components": rows.principal_components,
        "site effects": rows.site_effects,
        "site factors": rows.site_factors,
    }
    diagonals = {name: xp.sum(values * values, axis=1) for name, values in linear.items() if values is not None}
    if rows.new_categories is not None:
        diagonals["new categories"] = xp.sum((rows.new_categories > 0) * 1.0, axis=1)
    if rows.times is not None:
        diagonals["random walk"] = diagonals["site random walk"] = 2 * xp.sum(xp.abs(rows.times), axis=1)
    return diagonals


def get_term_variances(hyper: Hyperparameters, *names: str) -> Tensor:
    """Return the variances of the terms `names`, of shape (K, len(names))."""
    return hyper.term_variances[:, np.array([TERMS.index(name) for name in names])]


def _compute_weighted_products(xp: Any, a: Tensor, b: Tensor, weights: Tensor) -> Tensor:
    """Return a diag(w) b' for each row w of `weights`."""
    return a @ xp.multiply(weights[:, :, None], xp.matrix_transpose(b))


def _expand_squares(xp: Any, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return three blocks of columns for each of `a` and `b`, whose products sum to (a - b)² in each column."""
    return xp.concat([a * a, a, 0 * a + 1], axis=1), xp.concat([0 * b + 1, -2 * b, b * b], axis=1)


def compute_adaptive_kernels(
    xp: Any, hyper: Hyperparameters, a: Rows, b: Rows, fixed: dict[str, Tensor]
) -> AdaptiveKernels:
    """Return the kernels between the rows `a` and `b`. `fixed` is the result of `compute_fixed_kernels` for them."""
    slopes = _compute_weighted_products(xp, expand_basis(xp, a), expand_basis(xp, b), hyper.slope_variances)
    if a.sites is not None:
        products = _compute_weighted_products(xp, a.clipped_columns, b.clipped_columns, hyper.site_slope_variances)
        slopes = slopes + fixed["site offset"] * products
    blocks = _expand_squares(xp, a.columns, b.columns)
    squares, exponents = (
        _compute_weighted_products(xp, *blocks, xp.concat([weights] * 3, axis=1))
        for weights in (3 * hyper.matern_precisions, -hyper.rbf_precisions / 2)
    )
    distances = xp.sqrt(xp.abs(squares) + 1e-12)
    decay, rbf = get_term_variances(hyper, "matern")[..., None] * xp.exp(-distances), xp.exp(exponents)
    return AdaptiveKernels(slopes, (1 + distances) * decay, get_term_variances(hyper, "rbf")[..., None] * rbf, decay)


def sum_kernels(xp: Any, hyper: Hyperparameters, fixed: dict[str, Tensor], adaptive: AdaptiveKernels) -> Tensor:
    """Return each component's covariances, of shape (K, n_a, n_b), before the scale of each row."""
    total = xp.tensordot(get_term_variances(hyper, *fixed), xp.stack(list(fixed.values())), axes=1)
    return total + get_term_variances(hyper, "constant")[..., None] + adaptive.slopes + adaptive.matern + adaptive.rbf


def compute_prior_variances(xp: Any, hyper: Hyperparameters, rows: Rows) -> Tensor:
    """Return the diagonal of `sum_kernels` for `rows` with themselves, groups included, of shape (K, n).

    Beyond the range of the labelled rows, each column adds an independent slope as large as the one within it.
    """
    diagonals = _compute_fixed_diagonals(xp, rows)
    stationary = get_term_variances(hyper, *(name for name in TERMS[2:] if name not in diagonals))
    variances = hyper.slope_variances @ xp.matrix_transpose(xp.square(expand_basis(xp, rows)))
    linear, clipped = np.split(np.arange(hyper.slope_variances.shape[1]), N_BASES)[:2]
    slope_variances = hyper.slope_variances[:, linear] + hyper.slope_variances[:, clipped]
    variances = variances + slope_variances @ xp.matrix_transpose(xp.square(rows.extrapolation))
    variances = variances + xp.sum(stationary, axis=1)[:, None]
    if rows.sites is not None:
        variances = variances + hyper.site_slope_variances @ xp.matrix_transpose(xp.square(rows.clipped_columns))
    if diagonals:
        variances = variances + get_term_variances(hyper, *diagonals) @ xp.stack(list(diagonals.values()))
    return variances


def compute_signal_scales(xp: Any, hyper: Hyperparameters, rows: Rows) -> Tensor:
    """Return the factor on each component's Gaussian process at each of `rows`, of shape (K, n)."""
    return xp.exp(soft_clip(xp, hyper.signal_coefficients @ xp.matrix_transpose(rows.features), 4) / 2)


def compute_noise_variances(xp: Any, hyper: Hyperparameters, rows: Rows, sample_weight: Tensor = 1.0) -> Tensor:
    """Return the noise variance of a label of weight `sample_weight` at each of `rows`, of shape (K, n)."""
    variances = get_term_variances(hyper, "weighted noise") / sample_weight + get_term_variances(hyper, "noise")
    return variances * xp.exp(soft_clip(xp, hyper.noise_coefficients @ xp.matrix_transpose(rows.features), 6))
