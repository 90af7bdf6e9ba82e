"""Build graphs in the operations of format 3, for models that format 2 stored as objects.

Nothing here evaluates a graph. The operation and input names are the strings that format 3 stored.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._utils.arrays import Array
from .graph import INPUT_OPERATION, Node


class Step(Node, NDArrayOperatorsMixin):
    """A node on which arithmetic operators and NumPy's ufuncs record further steps."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any) -> Step:
        if ufunc is np.matmul and self.operation == "matmul":  # (x A) B = x (A B), which is one product per row
            return Step("matmul", self.arguments[0], self.arguments[1] @ arguments[1])
        return Step(ufunc.__name__, *arguments)


INPUTS = {
    name: Step(INPUT_OPERATION, name)
    for name in ("table", "given", "numbers", "filled", "levels", "own", "times", "steps")
}

# Σ scale(x) · basis(x) @ weights, as the weights by (scale, basis).
type LinearCombination = dict[tuple[Step | None, Step], Any]


def sum_steps(steps: Iterable[Step]) -> Step:
    """Return the step that adds up `steps`."""
    return reduce(add, steps)


def add_term(combination: LinearCombination, scale: Step | None, basis: Step, weights: Any) -> None:
    """Add scale(x) · basis(x) @ weights to `combination`, in place."""
    combination[scale, basis] = combination.get((scale, basis), 0) + weights


def build_linear_combination(combination: LinearCombination) -> Step:
    """Return the step that evaluates `combination`, with one multiplication per distinct scale."""
    groups: dict[Step | None, list[Step]] = {}
    for (scale, basis), weights in combination.items():
        groups.setdefault(scale, []).append(basis @ weights if np.ndim(weights) else basis * weights)
    return sum_steps(sum_steps(terms) if scale is None else scale * sum_steps(terms) for scale, terms in groups.items())


@dataclass(frozen=True, eq=False)
class KernelTerm:
    """weight · scale(x) scale(x') · operation(features(x), features(x')), with its values on the labelled rows."""

    operation: str
    features: Step
    support: Array
    scale: Step | None = None
    support_scales: Any = 1.0
    weight: float = 1.0

    @cached_property
    def basis(self) -> Step:
        """The features of a linear kernel, or else the kernel values between a row and the support."""
        return self.features if self.operation == "dot" else Step(self.operation, self.features, self.support)

    def build_variance(self) -> Step:
        """Return k(x, x), without the weight."""
        if self.operation == "walk":
            variance = abs(Step("row_sums", self.features))
        else:
            diagonal = {"dot": "row_squares", "neural": "neural_variance"}.get(self.operation, "ones")
            variance = Step(diagonal, self.features)
        return variance if self.scale is None else variance * np.square(self.scale)

    def build_covariance(self) -> Step:
        """Return k(x, x') between all rows, without the weight."""
        covariance = Step(self.operation, self.features, self.features)
        return covariance if self.scale is None else covariance * Step("column", self.scale) * self.scale


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior of noise_scale(x) · (Σ terms + noise), with one row of `coefficients` per term."""

    terms: list[KernelTerm]
    coefficients: Array
    variances: Array
    whitener: Array
    noise_variance: Step
    noise_scale: Step

    def add_mean(self, combination: LinearCombination, factor: float) -> None:
        """Add `factor` times the posterior mean to `combination`, in place."""
        scales = {term.scale: self.noise_scale * term.scale for term in self.terms if term.scale is not None}
        for term, coefficients in zip(self.terms, self.coefficients):
            weights = factor * coefficients * (term.weight * term.support_scales)
            scale = self.noise_scale if term.scale is None else scales[term.scale]
            add_term(combination, scale, term.basis, term.support.T @ weights if term.operation == "dot" else weights)

    def build_std_and_covariance(self) -> tuple[Step, Step]:
        """Return the predictive standard deviation of each row, and the covariance between rows without noise."""
        cross_terms = []
        for term, variance in zip(self.terms, self.variances):
            scales = variance * term.weight * term.support_scales
            cross = term.basis @ (term.support.T * scales) if term.operation == "dot" else term.basis * scales
            cross_terms.append(cross if term.scale is None else cross * Step("column", term.scale))
        whitened, scale = sum_steps(cross_terms) @ self.whitener.T, self.noise_scale
        weights = self.variances * [term.weight for term in self.terms]
        prior_variance = Step("join", *(term.build_variance() for term in self.terms)) @ weights
        prior_covariance = sum_steps(term.build_covariance() * weight for term, weight in zip(self.terms, weights))
        return (
            scale * np.sqrt(np.maximum(prior_variance - Step("row_squares", whitened), 0) + self.noise_variance),
            (prior_covariance - Step("dot", whitened, whitened)) * Step("column", scale) * scale,
        )
