"""The Gaussian process algebra of the hypernetwork, against direct computations."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process.kernels import RBF, Matern

from skda.ensemble._target.correction import WEIGHTS_FILE, take_leading
from skda.ensemble._target.hypernetwork import conditioning, kernels
from skda.ensemble._target.hypernetwork.layers import Network
from skda.ensemble._target.hypernetwork.mixture import Mixture, compute_covariances, predict_components
from skda.ensemble._target.hypernetwork.prior_means import fit_prior_means
from skda.ensemble._target.hypernetwork.records import (
    COMPONENTS,
    N_BASES,
    N_ROW_FEATURES,
    TERMS,
    Hyperparameters,
    Labels,
    Rows,
    TaskFeatures,
)
from skda.ensemble._target.hypernetwork.statistics import compute_evidence

N_LABELS, N_COLUMNS, N_COMPONENTS = 12, 3, len(COMPONENTS)
NETWORK = Network({})


class Problem(NamedTuple):
    """Random labelled rows with every structure, and random hyperparameters."""

    rows: Rows
    labels: Labels
    hyper: Hyperparameters

    def condition(self):
        """Return the prior means, the fixed kernels and the posterior."""
        task = TaskFeatures(*[None] * 6, source_noise_std=0.5, site_effect_std=None, source_quantiles=None)
        ratios = np.zeros((N_COMPONENTS, N_LABELS))
        prior = fit_prior_means(np, task, self.rows, self.labels, 1 + ratios, np.zeros((N_COMPONENTS, 4)))
        fixed = conditioning.compute_label_kernels(np, self.rows, self.labels)
        return prior, fixed, conditioning.condition_on_labels(NETWORK, self.hyper, prior, *self[:2], fixed, ratios)

    def compute_log_likelihood(self):
        """Return the log marginal likelihood of the first component."""
        prior, _, posterior = self.condition()
        return stats.multivariate_normal(cov=np.linalg.inv(posterior.precision[0])).logpdf(prior.residuals[0])

    def differentiate_log_likelihood(self, field, index):
        """Return its derivative in the log of the square root of column `index` of the hyperparameter `field`."""
        values = getattr(self.hyper, field)
        is_changed = np.arange(values.shape[1]) == index
        changed = (self.hyper._replace(**{field: values * np.exp(2 * step * is_changed)}) for step in (1e-5, -1e-5))
        higher, lower = (self._replace(hyper=hyper).compute_log_likelihood() for hyper in changed)
        return (higher - lower) / 2e-5


@pytest.fixture
def problem(rng):
    def draw_normal(width):
        return rng.normal(size=(N_LABELS, width))

    Z = draw_normal(N_COLUMNS)
    rows = Rows(
        *(draw_normal(2), Z, Z.clip(-1, 1), 0 * Z, Z[:, :1].clip(-1, 1), draw_normal(N_ROW_FEATURES)),
        *(draw_normal(4), draw_normal(2), rng.integers(3, size=(N_LABELS, 2)), draw_normal(1)),
        *(rng.integers(2, size=(N_LABELS, 1)), draw_normal(3), draw_normal(2)),
    )
    weight, groups = rng.uniform(0.5, 2, N_LABELS), np.arange(N_LABELS) // 3
    labels = Labels(2 + rng.normal(size=N_LABELS), np.ones(N_LABELS), weight, None, None, groups)
    widths = len(TERMS), N_BASES * N_COLUMNS, N_COLUMNS, N_COLUMNS, N_COLUMNS, N_ROW_FEATURES, N_ROW_FEATURES
    return Problem(rows, labels, Hyperparameters(*(rng.uniform(0.02, 0.3, (N_COMPONENTS, width)) for width in widths)))


def test_stationary_kernels_match_sklearn(problem):
    rows, hyper = problem.rows, problem.hyper
    result = kernels.compute_adaptive_kernels(np, hyper, rows, rows, kernels.compute_fixed_kernels(np, rows, rows))
    matern, rbf = hyper.term_variances[0, [TERMS.index("matern"), TERMS.index("rbf")]]
    assert_allclose(result.matern[0], matern * Matern(hyper.matern_precisions[0] ** -0.5, nu=1.5)(rows.columns))
    assert_allclose(result.rbf[0], rbf * RBF(hyper.rbf_precisions[0] ** -0.5)(rows.columns))


def test_kernels_are_positive_semidefinite_and_match_prior_variances(problem):
    rows, labels, hyper = problem
    for name, gram in conditioning.compute_label_kernels(np, rows, labels).items():
        assert np.linalg.eigvalsh(gram).min() > -1e-10, name
    expected = np.linalg.diagonal(compute_covariances(np, hyper, rows, rows)) + kernels.get_term_variances(
        hyper, "groups"
    )
    assert_allclose(kernels.compute_prior_variances(np, hyper, rows), expected)


@pytest.mark.parametrize("leave_groups_out", [False, True])
def test_held_out_residuals_match_refits_with_new_offset(problem, leave_groups_out):
    prior, fixed, posterior = problem.condition()
    is_same_group = fixed["groups"] if leave_groups_out else None
    residuals, variances = conditioning.compute_held_out_residuals(
        NETWORK, prior, posterior, np.ones(N_LABELS), is_same_group
    )
    covariance, raw = np.linalg.inv(posterior.precision[0]), problem.labels.y - problem.rows.predictions[:, 0]
    for row in range(N_LABELS):
        kept = fixed["groups"][row] == 0 if leave_groups_out else np.arange(N_LABELS) != row
        offset = prior.offset_fraction[0] * np.average(raw[kept], weights=problem.labels.sample_weight[kept])
        weights = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept, row])
        assert prior.means.scale[0] * residuals[0, row] == pytest.approx(
            raw[row] - offset - weights @ (raw[kept] - offset)
        )
        expected_variance = covariance[row, row] - weights @ covariance[kept, row] - posterior.noise_variances[0, row]
        assert variances[0, row] == pytest.approx(expected_variance)


def test_component_predictions_match_conditional_normal_distribution(problem):
    prior, _, posterior = problem._replace(labels=problem.labels._replace(groups=np.arange(N_LABELS))).condition()
    covariance, scales = np.linalg.inv(posterior.precision), posterior.signal_scales[:, 1:]
    precision = np.linalg.inv(covariance[:, 1:, 1:])
    dual = np.matvec(precision, prior.residuals[:, 1:])
    mixture = Mixture(
        prior.means, problem.hyper, dual * scales, precision * scales[:, None] * scales[..., None], *[None] * 5
    )
    means, variances = predict_components(
        np, mixture, *(take_leading(problem.rows, rows) for rows in ([0], slice(1, None)))
    )
    diagonal = posterior.precision[:, 0, 0]
    assert_allclose(means[:, 0], problem.labels.y[0] - prior.means.scale * posterior.dual_coefficients[:, 0] / diagonal)
    assert_allclose(variances[:, 0], 1 / diagonal - posterior.noise_variances[:, 0])


def test_evidence_matches_derivatives_of_log_marginal_likelihood(problem):
    _, fixed, posterior = problem.condition()
    terms, columns = compute_evidence(np, problem.hyper, posterior, problem.rows, problem.labels, fixed)
    expected = [problem.differentiate_log_likelihood("term_variances", index) for index in range(len(TERMS))]
    assert_allclose(np.sinh(terms.features[0, len(TERMS) + 1 :][: len(TERMS)]), expected, atol=1e-4)
    for channel, field in (-2, "matern_precisions"), (-1, "rbf_precisions"):
        expected = [problem.differentiate_log_likelihood(field, index) for index in range(N_COLUMNS)]
        assert_allclose(np.sinh(2 * columns.directions[0, :, channel]) / 3, expected, atol=1e-4)


def test_weights_file_is_small_and_has_no_pickle():
    assert len(WEIGHTS_FILE.read_bytes()) < 10**6
    with np.load(WEIGHTS_FILE, allow_pickle=False) as arrays:
        assert all(np.isfinite(values).all() for values in arrays.values())


def test_adapt_imports_no_network_library_and_adapted_model_needs_no_weights():
    script = """
import pickle, sys
from skda import AutoTransferRegressor
from skda.datasets import make_shift
from skda.ensemble._target import correction

X, y, X_target, y_target = make_shift(60)
model = AutoTransferRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
expected, correction.load_network = model.predict_interval(X_target), None
assert (pickle.loads(pickle.dumps(model)).predict_interval(X_target) == expected).all()
assert not {"jax", "tensorflow"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
