"""The Kullback-Leibler importance estimation procedure."""

import numpy as np

from .._data.scaling import ScaledRows
from .._utils.arrays import Array
from .._utils.parameters import make_parameter, require_int, with_parameters
from .._utils.public import register_public
from .._utils.threads import limit_blas_threads
from ._convergence import warn_not_converged
from ._rbf_ratio import MAX_TUNING_ROWS, N_FOLDS, RBFRatioRegressor, compute_rbf_basis


def fit_mixture_weights(
    densities: Array, sample_weights: Array, initial_mixtures: Array, tolerance: float, max_iter: int
) -> tuple[Array, int]:
    """Return maximum-likelihood mixture weights, of shape (n_problems, n_components), and the iteration count.

    `densities` has shape (n_rows, n_components). Each row p of `sample_weights` defines one problem: maximise
    Σ_j p_j log (densities @ m)_j over m on the simplex. Components that are 0 in `initial_mixtures` stay 0.

    The multiplicative (EM) update never lowers the objective, and its exponent doubles while the objective increases.
    The log of the largest gradient entry bounds the suboptimality, so iteration stops below 1 + `tolerance`.
    """
    dtype = densities.dtype
    mixtures, sample_weights = initial_mixtures.astype(dtype), sample_weights.astype(dtype)
    exponents = np.ones((len(initial_mixtures), 1), dtype)
    likelihoods = mixtures @ densities.T
    objectives = (sample_weights * np.log(likelihoods)).sum(axis=1)
    for iteration in range(1, max_iter + 1):
        gradients = (sample_weights / likelihoods) @ densities * (initial_mixtures > 0)
        max_gradients = gradients.max(axis=1, keepdims=True)
        if max_gradients.max() < 1 + tolerance:
            return mixtures, iteration
        trial_mixtures = mixtures * (gradients / max_gradients) ** exponents + 1e-12 * initial_mixtures
        trial_mixtures = (trial_mixtures / trial_mixtures.sum(axis=1, keepdims=True)).astype(dtype)
        trial_likelihoods = trial_mixtures @ densities.T
        trial_objectives = (sample_weights * np.log(trial_likelihoods)).sum(axis=1)
        is_accepted = (trial_objectives > objectives) | (exponents[:, 0] == 1)
        mixtures[is_accepted] = trial_mixtures[is_accepted]
        likelihoods[is_accepted] = trial_likelihoods[is_accepted]
        objectives[is_accepted] = trial_objectives[is_accepted]
        exponents = np.where(is_accepted[:, None], np.minimum(2 * exponents, 1e4), np.maximum(exponents / 4, 1))
    return mixtures, max_iter


@register_public("skda")
@with_parameters
class KLIEPRegressor(RBFRatioRegressor):
    """KLIEP: fit ``estimator`` with the density ratio that maximises the likelihood of the target rows.

    It maximises the target's mean of log w, where w is a sum of Gaussian RBFs with mean 1 on the source. The
    bandwidth maximises that mean on held-out target rows. The default ``estimator`` is
    `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    gamma_ : float
        The selected ``gamma``.
    n_iter_ : int
        The number of multiplicative updates run.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Sugiyama, Nakajima, Kashima, von Bünau and Kawanabe, "Direct Importance Estimation with Model
    Selection and Its Application to Covariate Shift Adaptation", 2007.

    Examples
    --------
    >>> from skda import KLIEPRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift()
    >>> model = KLIEPRegressor().fit(X, y, X_target=X_target)
    >>> bool(model.predict_weights(X_target).mean() > model.predict_weights(X).mean())
    True
    """

    max_iter: int = make_parameter(require_int(1), "The maximum number of multiplicative updates.", default=2000)

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Select `gamma_`, and fit the RBF coefficients that maximise the mean log-ratio on `target`."""
        gammas = self._initialize_basis(source, target, rng)
        with limit_blas_threads():
            self.gamma_ = float(gammas[0])
            if len(gammas) > 1 and len(target) >= N_FOLDS:
                self.gamma_ = self._select_gamma(
                    gammas, source.subset(MAX_TUNING_ROWS, rng), target.subset(MAX_TUNING_ROWS // 5, rng)
                )
            normalizers = source.mean(self._compute_basis, self.n_components) + 1 / len(source)
            densities = target.map(
                lambda Z: (self._compute_basis(Z) / normalizers).astype(np.float32), self.n_components
            )
            uniform_mixture = np.full((1, len(normalizers)), 1 / len(normalizers))
            mixtures, self.n_iter_ = fit_mixture_weights(
                densities, target.share[None], uniform_mixture, 3e-3, self.max_iter
            )
        if self.n_iter_ == self.max_iter:
            warn_not_converged("KLIEP", self.max_iter)
        self._coefficients = mixtures[0] / normalizers

    def _select_gamma(self, gammas: Array, source: ScaledRows, target: ScaledRows) -> float:
        """Return the value in `gammas` with the highest cross-validated mean log-ratio on `target`."""
        source_distances, target_distances = (
            rows.map(self._compute_centre_distances).astype(np.float32) for rows in (source, target)
        )
        target_folds, column_masks = self._assign_target_folds(target_distances)
        is_test = target_folds == np.arange(N_FOLDS)[:, None]
        training_weights = target.share * ~is_test / (~is_test @ target.share)[:, None]
        initial_mixtures = column_masks / column_masks.sum(axis=1, keepdims=True)
        scores = []
        for gamma in gammas:
            # The pseudo-count of one row bounds the coefficient of an RBF that is near 0 on every source row.
            normalizers = source.share.astype(np.float32) @ compute_rbf_basis(source_distances, gamma) + 1 / len(source)
            densities = compute_rbf_basis(target_distances, gamma) / normalizers
            mixtures, _ = fit_mixture_weights(densities, training_weights, initial_mixtures, 3e-2, 25)
            scores.append(target.share @ (np.log(mixtures @ densities.T) * is_test).sum(axis=0))
        return float(gammas[np.argmax(scores)])
