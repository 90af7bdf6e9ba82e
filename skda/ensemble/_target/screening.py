"""Exact search among many candidate features: the columns of a wide table, and steps in time.

The few that explain most of the residuals become columns of the hypernetwork, which decides how far to trust them.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array

MIN_RELATIVE_NORM = 1e-6  # a feature with less of its squared norm left after projection explains nothing


class Step(NamedTuple):
    """A step in time, averaged over the posterior of its time."""

    site_code: int | None  # None if all sites share it
    times: Array  # the distinct times of the labels that it applies to
    cumulative_probability: Array  # that it has occurred by each of them
    values: Array  # that probability at each labelled row
    n_candidates: int
    log_likelihood: float  # averaged over the candidates, relative to no step

    @property
    def most_probable_interval(self) -> tuple[float, float]:
        """The times of the two consecutive labels between which the step most probably lies."""
        index = np.diff(self.cumulative_probability).argmax()
        return self.times[index], self.times[index + 1]


class Projection:
    """Removes from vectors over the labelled rows each site's mean, and then any added directions."""

    def __init__(self, site_codes: Array) -> None:
        indicators = site_codes[:, None] == np.unique(site_codes)
        self.basis = indicators / np.sqrt(indicators.sum(axis=0))

    def __call__(self, values: Array) -> Array:
        return values - self.basis @ (self.basis.T @ values)

    def add_direction(self, values: Array) -> None:
        """Also remove the component along `values` from now on."""
        direction = self(values)
        if (norm := direction @ direction) > MIN_RELATIVE_NORM * (values @ values):
            self.basis = np.column_stack([self.basis, direction / np.sqrt(norm)])

    def compute_explained_fractions(self, candidates: Array, y: Array) -> Array:
        """Return the fraction of the projected `y` that each projected column of `candidates` explains."""
        residuals, totals = self(y), np.einsum("ij,ij->j", candidates, candidates)
        norms = totals - np.square(self.basis.T @ candidates).sum(axis=0)
        is_informative = norms > MIN_RELATIVE_NORM * totals
        squares = (residuals @ candidates) ** 2 / (residuals @ residuals + 1e-20 * (y @ y) + 1e-300)
        return np.where(is_informative, squares / np.where(is_informative, norms, 1), 0).clip(0, 1 - 1e-9)

    def compute_log_likelihoods(self, candidates: Array, y: Array) -> Array:
        """Return the gain in log-likelihood from each column of `candidates`, for noise of unknown variance."""
        n_degrees = max(len(y) - self.basis.shape[1] - 1, 0)
        return -n_degrees / 2 * np.log1p(-self.compute_explained_fractions(candidates, y))


def select_columns_forward(candidates: Array, y: Array, projection: Projection, count: int) -> list[int]:
    """Return `count` columns of `candidates` by forward selection for `y`. They are added to `projection`."""
    selected: list[int] = []
    for _ in range(count):
        fractions = projection.compute_explained_fractions(candidates, y).round(9)  # so that ties go to the first
        fractions[selected] = -1
        selected.append(int(fractions.argmax()))
        projection.add_direction(candidates[:, selected[-1]])
    return selected


def find_step(times: Array, site_codes: Array, y: Array, factor: Array, projection: Projection) -> Step | None:
    """Return the most probable step in the coefficient of `factor`, at one site or at all; None for equal `times`."""
    n_labels, is_same_site = len(times), site_codes[:, None] == site_codes
    is_after, scopes = times[:, None] >= times, np.full(n_labels, -1)  # a candidate step precedes each label
    applies = np.ones_like(is_after)
    if not is_same_site.all():
        is_after, applies = np.tile(is_after, 2), np.hstack([applies, is_same_site])
        scopes = np.concatenate([scopes, site_codes])
    is_candidate = (applies & ~is_after).any(axis=0)
    if not is_same_site.all():  # a step that all sites share needs two sites with labels on both sides of it
        membership = (site_codes == np.unique(site_codes)[:, None]) * 1.0
        n_after = membership @ is_after[:, :n_labels]
        is_candidate[:n_labels] = np.sum((n_after > 0) & (n_after < membership.sum(axis=1)[:, None]), axis=0) > 1
    if not is_candidate.any():
        return None
    log_likelihoods = projection.compute_log_likelihoods((is_after & applies) * factor[:, None], y)
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max()) * is_candidate + 1e-100 * is_candidate
    scope = int(np.bincount(scopes + 1, likelihoods).round(9).argmax()) - 1
    is_in_scope = site_codes == scope if scope >= 0 else np.ones(n_labels, bool)
    knots, first_rows = np.unique(times[is_in_scope], return_index=True)
    cumulative = np.cumsum(likelihoods[scopes == scope][first_rows])
    cumulative /= cumulative[-1]
    values = np.interp(times, knots, cumulative) * is_in_scope
    log_likelihood = log_likelihoods.max() + np.log(likelihoods[is_candidate].mean())
    return Step(scope if scope >= 0 else None, knots, cumulative, values, int(is_candidate.sum()), log_likelihood)
