"""Discrepancy minimisation, plain and generalized, for kernel ridge regression."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.domains import Domains, Sample
from .._data.scaling import ScaledRows, Standardizer
from .._numerics.rbf import KernelFeatures, estimate_median_gamma
from .._numerics.resampling import make_fold_splits
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import (
    BOOLEAN,
    NONE,
    POSITIVE,
    make_parameter,
    require_float,
    require_int,
    require_one_of,
    with_parameters,
)
from .._utils.public import register_public
from .._utils.serialization import store_as
from .._utils.threads import limit_blas_threads
from ..base._estimator import TransferRegressor
from ..base._weights import SourceWeightsMixin
from ._discrepancy import RidgeProblem, find_boundary_coefficients, minimize_discrepancy, minimize_surrogate_loss
from ._weighting import mix_weights_to_effective_fraction

MAX_ROWS = 20_000
PENALTY_GRID = np.logspace(1, -7, 17)
SLACK_GRID = (0.0, 0.03, 0.3)
N_FOLDS = 5
N_LABELLING_FUNCTIONS = 20  # the number k of sampled labelling functions
# The labelling functions have a second RBF kernel, with a shorter length scale than the hypotheses' kernel.
LABELLING_GAMMA_FACTOR = 4  # its gamma divided by that of the hypotheses
LABELLING_AMPLITUDE = 0.2  # scales its features, so that the ridge penalty favours the hypotheses' features


class FunctionClass(NamedTuple):
    """A class of linear functions, represented by its features on the labelled rows and on the target rows."""

    problem: RidgeProblem  # the features of the labelled rows, with the DM weights
    target_features: Array  # each row is multiplied by the square root of its normalised weight


@register_public("skda")
@with_parameters
class GDMRegressor(SourceWeightsMixin, TransferRegressor):
    """Generalized discrepancy minimisation, or plain DM.

    DM weights the labelled rows so that their second moments in kernel space match the target's, then
    fits kernel ridge regression. GDM samples labelling functions that fit those weighted rows, from a larger
    class than the hypotheses, and selects the hypothesis that minimises the mean of its largest and smallest
    squared distance to them on the target rows. It supports at most 20,000 labelled rows.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The DM weights, normalised to mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    alpha_ : ndarray of shape (n_outputs,)
        The selected ``alpha``.
    slack_ : ndarray of shape (n_outputs,)
        The selected ``slack``.
    n_iter_ : int
        The number of L-BFGS iterations run to find the weights.

    References
    ----------
    Cortes and Mohri, "Domain Adaptation and Sample Bias Correction Theory and Algorithm for Regression",
    2014. Cortes, Mohri and Muñoz Medina, "Adaptation Based on Generalized Discrepancy", 2019.

    Examples
    --------
    >>> from skda import GDMRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> GDMRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.7
    True
    """

    generalized: bool = make_parameter(BOOLEAN, "Whether to run GDM. False runs plain DM.", default=True)
    shrink_to: str = make_parameter(
        require_one_of("zero", "dm"),
        """The centre of GDM's ridge penalty: "zero" is the paper's λ|h|², and "dm" shrinks towards the DM fit,
        which preserves that fit in regions without target rows.""",
        default="dm",
    )
    kernel: str = make_parameter(
        require_one_of("rbf", "linear"), "The kernel, on standardised features.", default="rbf"
    )
    gamma: float | None = make_parameter(
        POSITIVE | NONE,
        "The coefficient of the RBF kernel. None uses half the reciprocal of the median squared distance.",
        default=None,
    )
    alpha: float | None = make_parameter(
        POSITIVE | NONE,
        """The ridge penalty λ. None minimises the leave-one-out error, in which the target labels have more weight
        the more of them there are.""",
        default=None,
    )
    slack: float | None = make_parameter(
        require_float(0) | NONE,
        """The fraction by which the loss r² of the sampled functions exceeds that of their ridge fit. None selects
        it by cross-validation on the target labels, or uses 0.03 with fewer than 5 labels.""",
        default=None,
    )
    min_effective_share: float = make_parameter(
        require_float(0, 1),
        """The minimum effective sample size, as a fraction of the labelled rows. The DM weights are mixed with
        uniform weights to reach it. 0 disables the mixing.""",
        default=0.5,
    )
    n_components: int = make_parameter(require_int(1), "The rank of the kernel approximation.", default=500)
    max_iter: int = make_parameter(
        require_int(1), "The maximum number of L-BFGS iterations to find the weights.", default=1000
    )

    _max_features = 20_000

    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _label_scaler: Standardizer = store_as("label_scaler", init=False)
    _basis: Any = store_as("basis", init=False)
    _coefficients: Array = store_as("coefficients", init=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Find the DM weights of the labelled rows of `domains`, then fit the coefficients of each output."""
        if (n_labelled := len(domains.source) + len(domains.target)) > MAX_ROWS:
            raise ValueError(
                f"GDMRegressor supports at most {MAX_ROWS:,} labelled rows; X and X_target have {n_labelled:,}. "
                "Subsample X, or use KMMRegressor, which has no limit."
            )
        canonical = domains.to_canonical()
        pooled, n_source = canonical.pool_labelled(), len(canonical.source)
        target_sample = Sample.from_arrays(domains.X_target).to_canonical() if domains.has_target else pooled
        scaling_sample = pooled.drop_negligible_weight_rows()
        self._feature_scaler = Standardizer.fit(scaling_sample.X, scaling_sample.weight, drop_constant=True)
        self._label_scaler = Standardizer.fit(pooled.y, pooled.weight)
        labelled, target = (ScaledRows(rows.X, rows.weight, self._feature_scaler) for rows in (pooled, target_sample))
        target = target.subset(5000, rng)
        n_target_landmarks = min(len(target), self.n_components // 2)
        landmarks = np.vstack(
            [labelled.draw(self.n_components - n_target_landmarks, rng), target.draw(n_target_landmarks, rng)]
        )
        self._fit_basis(landmarks)
        features, target_features = (rows.map(self._compute_features, self.n_components) for rows in (labelled, target))
        target_features *= np.sqrt(target.share)[:, None]
        weights, self.n_iter_ = labelled.share, 1
        with limit_blas_threads():
            if domains.has_target:
                target_moment = target_features.T @ target_features
                weights, self.n_iter_ = minimize_discrepancy(features, target_moment, weights, self.max_iter)
        weights = mix_weights_to_effective_fraction(weights, labelled.share, self.min_effective_share)
        hypothesis_class, labelling_class = FunctionClass(RidgeProblem(features, weights), target_features), None
        if self.generalized and domains.has_target:
            labelling_class = self._build_labelling_class(hypothesis_class, landmarks, labelled, target)
        output_fits = [
            self._fit_output(hypothesis_class, labelling_class, y, n_source, rng)
            for y in self._label_scaler(pooled.y).T
        ]
        self._coefficients, self.alpha_, self.slack_ = (np.array(values).T for values in zip(*output_fits))
        source_ratios = domains.source.expand_from_canonical(weights[:n_source] / pooled.weight[:n_source])
        self._set_source_weights(source_ratios, domains.source.weight)

    def _fit_basis(self, landmarks: Array) -> None:
        """Set `_basis` from `landmarks`: Nyström features for the RBF kernel, or else a matrix of principal axes."""
        if self.kernel == "rbf":
            self._basis = KernelFeatures.fit(landmarks, self.gamma or estimate_median_gamma(landmarks) / 2)
        else:
            self._basis = np.linalg.svd(landmarks, full_matrices=False)[2].T / np.sqrt(landmarks.shape[1])

    def _compute_features(self, Z: Array) -> Array:
        """Return the kernel features of the standardised rows `Z`, followed by a column of ones."""
        return np.column_stack([self._basis(Z) if callable(self._basis) else Z @ self._basis, np.ones(len(Z))])

    def _build_labelling_class(
        self, hypothesis_class: FunctionClass, landmarks: Array, labelled: ScaledRows, target: ScaledRows
    ) -> FunctionClass:
        """Return `hypothesis_class` extended with the features of a narrower RBF kernel on half of `landmarks`."""
        gamma = LABELLING_GAMMA_FACTOR * self._basis.gamma if self.kernel == "rbf" else estimate_median_gamma(landmarks)
        kernel = KernelFeatures.fit(landmarks[::2], gamma)
        features, target_features = (
            LABELLING_AMPLITUDE * rows.map(kernel, self.n_components) for rows in (labelled, target)
        )
        return FunctionClass(
            replace(hypothesis_class.problem, features=np.hstack([hypothesis_class.problem.features, features])),
            np.hstack([hypothesis_class.target_features, np.sqrt(target.share)[:, None] * target_features]),
        )

    def _select_penalty(self, problem: RidgeProblem, y: Array, n_source: int) -> float:
        """Return the penalty in PENALTY_GRID with the lowest leave-one-out error. `y[n_source:]` are target labels."""
        squared_errors = problem.compute_loo_residuals(y, PENALTY_GRID) ** 2
        # The weighted mean error over all rows counts as 10 additional target labels.
        losses = 10 * problem.weights @ squared_errors + squared_errors[n_source:].sum(axis=0)
        return float(PENALTY_GRID[losses.argmin()])

    def _fit_output(
        self,
        hypothesis_class: FunctionClass,
        labelling_class: FunctionClass | None,
        y: Array,
        n_source: int,
        rng: np.random.Generator,
    ) -> tuple[Array, float, float]:
        """Return the coefficients, the penalty and the slack for one output `y`, whose source labels come first.

        The fit is plain DM if `labelling_class` is None, and otherwise GDM.
        """
        dm_penalty = self.alpha or self._select_penalty(hypothesis_class.problem, y, n_source)
        if labelling_class is None:
            return hypothesis_class.problem.fit(y, dm_penalty), dm_penalty, 0.0
        labelling_penalty = self._select_penalty(labelling_class.problem, y, n_source)
        gdm_penalty = self.alpha or labelling_penalty  # dm_penalty also compensates for misspecified hypotheses
        # Each direction is a random linear combination of the labelled rows' features.
        directions = labelling_class.problem.features.T @ rng.normal(size=(len(y), N_LABELLING_FUNCTIONS // 2))
        directions = np.hstack([directions, -directions])

        def fit_per_slack(test_indices: Array, slacks: Any) -> list[Array]:
            """Return GDM's coefficients for each of `slacks`, fitted without the labels at `test_indices`."""
            training_problem = labelling_class.problem.exclude_rows(test_indices)
            surrogate_label_sets = [
                labelling_class.target_features
                @ find_boundary_coefficients(training_problem, y, labelling_penalty, slack, directions)
                for slack in slacks
            ]
            target_features = hypothesis_class.target_features
            prior_coefficients = np.zeros(target_features.shape[1])
            if self.shrink_to == "dm":
                prior_coefficients = hypothesis_class.problem.exclude_rows(test_indices).fit(y, dm_penalty)
            return minimize_surrogate_loss(target_features, surrogate_label_sets, gdm_penalty, prior_coefficients)

        slack = SLACK_GRID[1] if self.slack is None else self.slack
        if self.slack is None and len(y) - n_source >= N_FOLDS:
            squared_errors = np.zeros(len(SLACK_GRID))
            for _, test_indices in make_fold_splits(np.arange(n_source, len(y)), N_FOLDS):
                squared_errors += [
                    ((hypothesis_class.problem.features[test_indices] @ coefficients - y[test_indices]) ** 2).sum()
                    for coefficients in fit_per_slack(test_indices, SLACK_GRID)
                ]
            slack = SLACK_GRID[squared_errors.argmin()]
        return fit_per_slack(np.arange(0), [slack])[0], gdm_penalty, slack

    def _predict(self, X: Table) -> Array:
        """Return the kernel ridge predictions for `X` in the labels' units, of shape (n_rows, n_outputs)."""
        scaled_predictions = map_blocks(
            lambda block: self._compute_features(self._feature_scaler(block)) @ self._coefficients, X, self.n_components
        )
        return self._label_scaler.inverse_transform(scaled_predictions)
