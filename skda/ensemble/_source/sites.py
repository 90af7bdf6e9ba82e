"""Site effects in the source stage. In this module, the domain codes of a `Sample` are site codes."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ..._data.domains import Sample
from ..._data.scaling import Standardizer
from ..._data.tables import to_dense
from ..._numerics.resampling import draw_stratified_indices, make_stride_slice
from ..._utils.arrays import Array, Table, group_indices
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.operations import encode_categories, look_up_rows
from .ensemble import SourceEnsemble
from .labels import BoxCox, LabelNoiseModel
from .mixed_model import MAX_FACTORS, SiteBasis, SiteEffects, SitePrior, subtract_site_effects

N_FOLDS = 4
NOISE_PSEUDO_COUNT = 5  # rows of the pooled noise variance that are added to each site's
MSE_FLOOR = 0.02  # added to each site's MSE, as a fraction of the overall MSE
N_RELEVANCE_ITERATIONS = 3  # each rescales the RBF features towards the columns along which sites differ
MAX_FOLD_ROWS = 2000  # in the training set and in the test set of each fold


class SiteRows(NamedTuple):
    """Rows of several sites, with the out-of-sample prediction of one output for an average site."""

    Z: Array  # standardised features
    y: Array
    predicted: Array
    noise_scale: Array
    sites: Array

    @property
    def residuals(self) -> Array:
        """(y - predicted) / noise_scale."""
        return (self.y - self.predicted) / self.noise_scale


class OutOfFoldPredictions(NamedTuple):
    """Encoded rows, with their predictions for an average site by models that were fitted without them."""

    sample: Sample
    predictions: Array  # of shape (n_rows, n_learners, n_outputs)
    site_effects: Array  # the initial estimates that were subtracted from the training labels

    def select_output(
        self, output: int, weights: Array, label_model: LabelNoiseModel, scaler: Standardizer, site_names: Array
    ) -> SiteRows:
        """Return the rows with the predictions of `output`, averaged over the learners with `weights`."""
        predictions, sample = self.predictions[:, :, output], self.sample
        predicted = predictions @ weights if predictions.shape[1] > 1 else predictions[:, 0]
        noise_scale = label_model.compute_noise_scale(predicted)
        return SiteRows(scaler(sample.X), sample.y[:, output], predicted, noise_scale, site_names[sample.domain])


@make_stored_record
class SiteModel:
    """The mixed-effects model of one output over the source's sites."""

    basis: SiteBasis = store_as("basis")
    prior: SitePrior = store_as("prior")
    effects: SiteEffects = store_as("effects")
    relative_noise_std: Array = store_as("relative_noise_std")  # per site; the last entry, 1, is for any other site

    @classmethod
    def fit(
        cls, within_site: SiteRows, across_sites: SiteRows, relative_variance: Array, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """Fit the prior on the leave-sites-out residuals `across_sites`, and the effects on those of `within_site`.

        `relative_variance` is the relative noise variance of each row of `within_site`. Also return those rows'
        residuals after subtracting their leave-one-out site effects.
        """
        relevance: Array | float = 1.0
        for _ in range(N_RELEVANCE_ITERATIONS):
            basis = SiteBasis.fit(within_site.Z, within_site.y, rng, relevance)
            values = basis(across_sites.Z, across_sites.predicted, across_sites.noise_scale)
            prior = SitePrior.fit(values, across_sites.residuals, across_sites.sites, basis.n_linear, rng, MAX_FACTORS)
            if not prior.factor_loadings.size:
                break
            subsample = across_sites.Z[make_stride_slice(len(across_sites.Z), 500)]
            relevance = basis.estimate_relevance(subsample, prior.factor_loadings)
        features = prior.scale_basis(basis(within_site.Z, within_site.predicted, within_site.noise_scale))
        effects, loo_effects = SiteEffects.fit(
            features, within_site.residuals, prior.noise_variance * relative_variance, within_site.sites
        )
        residuals = within_site.residuals - loo_effects
        squares, site_codes = residuals**2 / relative_variance, effects.site_names.searchsorted(within_site.sites)
        site_sums = np.bincount(site_codes, squares / (squares.mean() + 1e-300))
        site_variances = (site_sums + NOISE_PSEUDO_COUNT) / (np.bincount(site_codes) + NOISE_PSEUDO_COUNT)
        return cls(basis, prior, effects, np.append(np.sqrt(site_variances), 1.0)), residuals

    def get_relative_noise_std[T: (Expression, Array)](self, sites: T) -> T:
        """Return the `relative_noise_std` of each row's site; 1 for an unknown site."""
        return look_up_rows(self.relative_noise_std, encode_categories(sites, self.effects.site_names))


def estimate_site_effects(
    sample: Sample, scaler: Standardizer, label_transforms: list[BoxCox], rng: np.random.Generator
) -> Array:
    """Return the effect of each row's site on ``sample.y``, in label units. It is additive after `label_transforms`."""
    if not np.ptp(sample.domain):
        return np.zeros(sample.y.shape)
    Z, average_site_labels = scaler(sample.X), []
    for transform, y in zip(label_transforms, sample.y.T):
        labels = transform.inverse_transform(subtract_site_effects(Z, transform(y), sample.domain, rng))
        average_site_labels.append(labels if transform.power == 1 else np.maximum(labels, y.min()))
    return sample.y - np.column_stack(average_site_labels)


def cross_validate_by_site(
    sample: Sample, scaler: Standardizer, label_transforms: list[BoxCox], rng: np.random.Generator
) -> tuple[OutOfFoldPredictions, Array]:
    """Return leave-sites-out predictions, and per output the fraction of the site effects to subtract from the labels.

    Subtracting site effects exposes the within-site relation, but also removes between-site differences that the
    features explain. So each fold is fitted both ways, and the held-out sites select the interpolation.
    """

    def fit_and_predict(train: Sample, X: Table) -> Array:
        ensemble, _ = SourceEnsemble.fit(train, label_transforms, np.arange(len(train)), rng)
        predictions = ensemble.build_prediction_graph(to_dense(X))["predictions"]
        return (predictions.clip(sample.y.min(axis=0), sample.y.max(axis=0)) * ensemble.weights).sum(axis=1)

    folds, results = np.unique(sample.domain, return_inverse=True)[1] % N_FOLDS, []
    for fold in np.unique(folds):
        train, test = (
            indices[draw_stratified_indices(len(indices), MAX_FOLD_ROWS, rng)]
            for indices in (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        )
        raw = sample[train]
        centred = replace(raw, y=raw.y - estimate_site_effects(raw, scaler, label_transforms, rng))
        results.append((test, fit_and_predict(raw, sample.X[test]), fit_and_predict(centred, sample.X[test])))
    rows, raw_predictions, centred_predictions = map(np.concatenate, zip(*results))
    tested = sample[rows]
    fraction = _estimate_interpolation(tested.y - raw_predictions, raw_predictions - centred_predictions, tested.domain)
    predictions = raw_predictions + fraction * (centred_predictions - raw_predictions)
    return OutOfFoldPredictions(tested, predictions[:, None], np.zeros(tested.y.shape)), fraction


def _estimate_interpolation(residuals: Array, direction: Array, sites: Array) -> Array:
    """Return, per output, the posterior mean of s in [0, 1] for the errors ``residuals + s * direction``.

    The negative log-likelihood is the sum over `sites` of the mean of the errors' log MSE and log variance.
    """
    fractions, costs = np.linspace(0, 1, 11), np.zeros((11, residuals.shape[1]))
    for rows in group_indices(sites)[1]:
        errors = residuals[rows] + fractions[:, None, None] * direction[rows]
        moments = np.array([np.mean(errors**2, axis=1), errors.var(axis=1)])
        costs += np.log(moments + MSE_FLOOR * np.mean(residuals**2, axis=0) + 1e-300).mean(axis=0)
    return fractions @ softmax(-costs, axis=0)
