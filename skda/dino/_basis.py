"""DINO's embedding of a row's domain, Σ_i β_i(x) K(·, z_i), and the marginal likelihood of its parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import softmax

from .._data.domains import Domains, Sample
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from ..gaussian_process._evidence import Objective
from ..gaussian_process._kernels import NeuralKernel

N_BASIS_ROWS, N_PRINCIPAL_AXES = 128, 8
BASIS_BIAS_STD = 0.3  # of the kernel between basis rows; a large value makes all of them highly correlated

# Column indices in a table of domain parameters, which has one row per domain. `DomainParameters` describes them.
SHARED, LOG_PRIVATE, LOG_EMBEDDING_SCALE, LOG_NOISE_STD, TEMPERATURES = 0, 1, 2, 3, slice(4, None)


def draw_rows_by_domain(domains: Domains, max_rows: int, rng: np.random.Generator) -> dict[int, Table]:
    """Return up to `max_rows` feature rows per domain code, labelled or not, and up to 4 * `max_rows` in total."""
    pooled = Sample.from_arrays(domains.X_target).to_canonical() + replace(domains.source, y=domains.source.y[:, :0])
    indices_by_domain = {int(code): np.flatnonzero(pooled.domain == code) for code in np.unique(pooled.domain)}
    max_rows = min(max_rows, 4 * max_rows // len(indices_by_domain))
    return {
        code: pooled.X[indices[draw_stratified_indices(len(indices), max_rows, rng)]]
        for code, indices in indices_by_domain.items()
    }


def compute_principal_axes(Z: Array) -> Array:
    """Return the leading principal axes of the centred rows `Z`, scaled so that ``Z @ axes`` has unit variance.

    The shape is (n_features, N_PRINCIPAL_AXES). Columns beyond the rank of `Z` are zero.
    """
    is_wide = len(Z) < Z.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
    eigenvalues, eigenvectors = eigenvalues[::-1][:N_PRINCIPAL_AXES], eigenvectors[:, ::-1][:, :N_PRINCIPAL_AXES]
    is_nonzero = eigenvalues > 1e-10 * eigenvalues[0]
    eigenvalues, eigenvectors = eigenvalues[is_nonzero], eigenvectors[:, is_nonzero]
    directions = Z.T @ eigenvectors / np.sqrt(eigenvalues) if is_wide else eigenvectors
    # The signs from eigh are arbitrary, so each is chosen to make the skewness of the projection positive.
    signs = np.where(((Z @ directions) ** 3).sum(axis=0) < 0, -1, 1)
    axes = directions * signs * np.sqrt(len(Z) / eigenvalues)
    return np.pad(axes, [(0, 0), (0, N_PRINCIPAL_AXES - len(eigenvalues))])


@register_public("skda.dino")
@make_stored_record
class DomainBasis:
    """The basis rows z_i of all domains, with attention weights β_i(x) = softmax_i Σ_k t_k u_k(x) u_k(z_i).

    The softmax runs over the basis rows of the domain of x. The u_k are that domain's leading principal components, and
    the t_k are its temperatures: at t = 0, β is uniform. Build an instance with `DomainBasis.fit`.
    """

    domain: Array = store_as("domain")  # (n_basis,): the domain code of each basis row
    # (n_basis, n_basis): row i embeds K(·, z_i), and factor @ factor.T is the Gram matrix divided by its mean diagonal.
    factor: Array = store_as("factor")
    centre: Array = store_as("centre")  # (n_domains, n_features)
    axes: Array = store_as("axes")  # (n_domains, n_features, N_PRINCIPAL_AXES)
    keys: Array = store_as("keys")  # (n_basis, N_PRINCIPAL_AXES): u(z_i)

    @classmethod
    def fit(
        cls,
        rows_by_domain: dict[int, Array],
        n_basis_rows: int,
        depth: int,
        rng: np.random.Generator,
        common_axes: bool = False,
        bias_std: float = BASIS_BIAS_STD,
    ) -> Self:
        """Draw up to `n_basis_rows` basis rows, divided equally among the domain codes of `rows_by_domain`.

        `depth` and `bias_std` define K. With `common_axes`, all domains use the principal axes of the pooled basis.
        """
        n_per_domain = max(n_basis_rows // len(rows_by_domain), 2)
        subsets = [rows[draw_stratified_indices(len(rows), n_per_domain, rng)] for rows in rows_by_domain.values()]
        Z, domain = np.vstack(subsets), np.repeat(list(rows_by_domain), [len(subset) for subset in subsets])
        # The rows are scaled to unit RMS, because K is nearly constant on small inputs.
        gram = NeuralKernel(depth=depth, bias_std=bias_std)(Z / (np.sqrt(np.mean(Z**2)) + 1e-150))
        eigenvalues, eigenvectors = np.linalg.eigh(gram / gram.diagonal().mean())
        centre = np.zeros((max(rows_by_domain) + 1, Z.shape[1]))
        axes = np.zeros((*centre.shape, N_PRINCIPAL_AXES))
        for code, domain_rows in rows_by_domain.items():
            rows = Z if common_axes else domain_rows
            centre[code] = rows[0] + (rows - rows[0]).mean(axis=0)  # exact for a constant column
            axes[code] = compute_principal_axes(rows - centre[code])
        factor = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T
        basis = cls(domain, factor, centre, axes, np.empty(0))
        return replace(basis, keys=basis.compute_queries(Z, domain))

    def compute_queries(self, Z: Array, domain: Array) -> Array:
        """Return u(x), of shape (n_rows, N_PRINCIPAL_AXES): each row of `Z` projected on the axes of its `domain`."""
        projections = np.empty((len(Z), N_PRINCIPAL_AXES))
        for code in np.unique(domain):
            projections[domain == code] = (Z[domain == code] - self.centre[code]) @ self.axes[code]
        return projections

    def compute_beta(self, queries: Array, domain: Array, temperatures: Array) -> Array:
        """Return β, of shape (n_rows, n_basis). Each row sums to 1, and is 0 on the basis rows of other domains."""
        logits = (queries * temperatures) @ self.keys.T
        return softmax(np.where(domain[:, None] == self.domain, logits, -np.inf), axis=1)

    def compute_embeddings(
        self, queries: Array, domain: Array, domain_parameters: Array
    ) -> tuple[Array, Callable[[Array], Array]]:
        """Return each row's embedding e = [shared, private · one_hot(domain), scale · Σ_i β_i K(·, z_i)].

        Also returns the function from a gradient in e to the gradient in `domain_parameters` (one row per domain).
        """
        n_domains = len(domain_parameters)
        row_parameters, one_hot = domain_parameters[domain], np.eye(n_domains)[domain]
        beta = self.compute_beta(queries, domain, row_parameters[:, TEMPERATURES])
        scale = np.exp(row_parameters[:, [LOG_EMBEDDING_SCALE]])
        private, distribution = np.exp(row_parameters[:, [LOG_PRIVATE]]) * one_hot, scale * (beta @ self.factor)

        def propagate_gradient(d_embeddings: Array) -> Array:
            d_shared, d_private, d_distribution = np.split(d_embeddings, [1, 1 + n_domains], axis=1)
            d_beta = scale * (d_distribution @ self.factor.T)
            d_logits = beta * (d_beta - (beta * d_beta).sum(axis=1, keepdims=True))
            d_log_private, d_log_scale = (d_private * private).sum(axis=1), (d_distribution * distribution).sum(axis=1)
            d_log_noise, d_temperatures = np.zeros(len(d_embeddings)), d_logits @ self.keys * queries
            return one_hot.T @ np.column_stack([d_shared, d_log_private, d_log_scale, d_log_noise, d_temperatures])

        return np.hstack([row_parameters[:, [SHARED]], private, distribution]), propagate_gradient


def make_domain_objective(
    evidence: Callable,
    basis: DomainBasis,
    Z: Array,
    sample: Sample,
    amplitude: float,
    domain_parameters: Array,
    free_domains: Array,
) -> Objective:
    """Return a function from the flattened parameters of `free_domains` to the log likelihood and its gradient.

    The other rows of `domain_parameters` are fixed. `evidence` maps the embeddings and noise variances of `sample`,
    whose kernel inputs are `Z`, to the log marginal likelihood and its gradients in both.
    """
    queries = basis.compute_queries(Z, sample.domain)

    def evaluate_objective(free_parameters: Array) -> tuple[float, Array]:
        parameters = domain_parameters.copy()
        parameters[free_domains] = free_parameters.reshape(len(free_domains), -1)
        embeddings, propagate_gradient = basis.compute_embeddings(queries, sample.domain, parameters)
        noise_variances = np.exp(2 * parameters[sample.domain, LOG_NOISE_STD]) / sample.weight
        log_likelihood, d_embeddings, d_noise = evidence(amplitude * embeddings, noise_variances)
        gradient = propagate_gradient(amplitude * d_embeddings)
        gradient[:, LOG_NOISE_STD] = np.bincount(sample.domain, 2 * d_noise * noise_variances, len(parameters))
        return log_likelihood, gradient[free_domains].ravel()

    return evaluate_objective
