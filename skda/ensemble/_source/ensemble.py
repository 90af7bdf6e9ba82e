"""An ensemble of different learners on one sample, weighted by their out-of-sample errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from ..._data.domains import Sample
from ..._data.scaling import ScaledRows, Standardizer
from ..._utils.arrays import Array
from .._graph.expression import Expression
from .._graph.operations import apply_standardizer, select_columns, stack_columns, stack_predictions
from .forest import ExtraTreesLearner
from .gaussian_process import GaussianProcessLearner
from .labels import BoxCox, LabelNoiseModel, transform_labels
from .learners import BoostingLearner, Learner, RidgeLearner, TrainingData


class LearnerSpec(NamedTuple):
    """A learner class, and whether it is fitted on Box-Cox transformed labels."""

    learner_class: type[Learner]
    transforms_labels: bool


# Trees get untransformed labels, for which their leaf means are unbiased. Other code relies on ridge being first.
# The Gaussian process is not listed: it is fitted first, since these use its relevance, and is inserted after ridge.
LEARNER_SPECS = [
    LearnerSpec(RidgeLearner, transforms_labels=False),
    LearnerSpec(ExtraTreesLearner, transforms_labels=False),
    LearnerSpec(BoostingLearner, transforms_labels=False),
    LearnerSpec(RidgeLearner, transforms_labels=True),
]


def compute_learner_weights(residuals: Array) -> Array:
    """Return the mean of the least-squares convex weights and of weights proportional to 1 / MSE².

    `residuals` has shape (n_rows, n_learners). The first weights are optimal on this sample, and the second retain
    every accurate learner, which may be the best one in another domain.
    """
    mse = (residuals**2).mean(axis=0) + 1e-30
    inverse_error_weights = (mse.min() / mse) ** 2
    return (fit_convex_weights(residuals) + inverse_error_weights / inverse_error_weights.sum()) / 2


def fit_convex_weights(residuals: Array) -> Array:
    """Return the non-negative weights of sum 1 that minimise the norm of ``residuals @ weights``."""
    scaled = residuals / (np.linalg.norm(residuals, axis=0).min() + 1e-30)
    weights = nnls(np.vstack([scaled, np.ones(scaled.shape[1])]), np.r_[np.zeros(len(scaled)), 1])[0]
    return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class FittedLearner[L: Learner]:
    """A learner of transformed and standardised labels, with the inverse of that transform."""

    model: L
    label_transforms: list[BoxCox]  # one per output
    label_scaler: Standardizer  # of the transformed labels
    smearing_factor: Array  # per output, corrects the bias of the inverse Box-Cox transform

    @classmethod
    def fit(
        cls, learner_class: type[L], data: TrainingData, label_transforms: list[BoxCox], rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """Fit on the raw labels ``data.y``. Also return out-of-sample predictions for the validation rows."""
        transformed = transform_labels(label_transforms, data.y)
        label_scaler = Standardizer.fit(transformed, data.rows.weight)
        model, oof_predictions = learner_class.fit(replace(data, y=label_scaler(transformed)), rng)
        smearing_factor, rows = np.ones(len(label_transforms)), data.validation_indices
        predicted = cls(model, label_transforms, label_scaler, smearing_factor).to_label_units(oof_predictions)
        for output, transform in enumerate(label_transforms):
            if transform.power != 1:
                weight = data.rows.weight[rows] / transform.compute_inverse_derivative(predicted[:, output])
                smearing_factor[output] = weight @ data.y[rows, output] / (weight @ predicted[:, output])
        return cls(model, label_transforms, label_scaler, smearing_factor), predicted * smearing_factor

    def to_label_units[T: (Expression, Array)](self, predicted: T) -> T:
        """Map the model's predictions, of shape (n_rows, n_outputs), to the units of the raw labels."""
        transformed = predicted * self.label_scaler.scale + self.label_scaler.mean
        if all(transform.power == 1 for transform in self.label_transforms):
            return transformed
        labels = [
            transform.inverse_transform(select_columns(transformed, output))
            for output, transform in enumerate(self.label_transforms)
        ]
        return stack_columns(*labels) * self.smearing_factor


@dataclass(frozen=True, eq=False)
class SourceEnsemble:
    """Ridge regression, a Gaussian process, extra trees and, on large samples, gradient boosting."""

    feature_scaler: Standardizer
    learners: list[FittedLearner]
    weights: Array  # of shape (n_learners, n_outputs)

    @classmethod
    def fit(
        cls,
        sample: Sample,
        label_transforms: list[BoxCox],
        validation_indices: Array,
        rng: np.random.Generator,
        n_jobs: int | None = None,
    ) -> tuple[Self, Array]:
        """Fit on the encoded, canonical `sample`.

        Also return the out-of-sample predictions at `validation_indices`, of shape (n_rows, n_learners, n_outputs).
        """
        scaler = Standardizer.fit_kurtosis_adjusted(sample.X, sample.weight)
        data = TrainingData(ScaledRows(sample.X, sample.weight, scaler), sample.y, validation_indices, n_jobs)
        gp_learner, gp_predictions = FittedLearner.fit(GaussianProcessLearner, data, label_transforms, rng.spawn(1)[0])
        data, identities = replace(data, relevance=gp_learner.model.relevance), [BoxCox()] * len(label_transforms)
        distinct_specs = dict.fromkeys(
            (learner_class, tuple(label_transforms if transforms_labels else identities))
            for learner_class, transforms_labels in LEARNER_SPECS
            if learner_class.is_applicable(data)
        )
        fits: list[tuple[FittedLearner, Array]] = [
            FittedLearner.fit(learner_class, data, list(transforms), learner_rng)
            for (learner_class, transforms), learner_rng in zip(distinct_specs, rng.spawn(len(distinct_specs)))
        ]
        fits.insert(1, (gp_learner, gp_predictions))
        oof_predictions, weights = np.stack([predicted for _, predicted in fits], axis=1), []
        for y, predicted in zip(sample.y[validation_indices].T, oof_predictions.transpose(2, 0, 1)):
            mean = predicted.mean(axis=1)
            noise_scale = LabelNoiseModel.fit(y, mean).compute_noise_scale(mean)
            residuals = (y[:, None] - predicted) * (np.sqrt(sample.weight[validation_indices]) / noise_scale)[:, None]
            weights.append(compute_learner_weights(residuals / (abs(residuals).max() or 1)))
        return cls(scaler, [learner for learner, _ in fits], np.column_stack(weights)), oof_predictions

    @property
    def mean_tree_nodes(self) -> float:
        """The mean node count of the extra trees."""
        return next(item.model.mean_tree_nodes for item in self.learners if isinstance(item.model, ExtraTreesLearner))

    def build_prediction_graph[T: (Expression, Array)](self, X: T) -> dict[str, T]:
        """Return "predictions" of shape (n_rows, n_learners, n_outputs) for the encoded rows `X`.

        The other entries are the learners' intermediate values, under the output names of the source graph.
        """
        Z, predictions = apply_standardizer(X, self.feature_scaler), []
        intermediates: dict[str, T] = {}
        for learner in self.learners:
            predicted, learner_intermediates = learner.model.build_prediction_graph(X, Z)
            predictions.append(learner.to_label_units(predicted))
            intermediates |= learner_intermediates
        return {"predictions": stack_predictions(*predictions)} | intermediates
