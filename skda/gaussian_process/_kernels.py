"""Covariance functions. Each has ``kernel(X, Y)`` and ``kernel.diag(X)``."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.tables import to_dense
from .._utils.arrays import Array, make_block_slices
from .._utils.parameters import POSITIVE, require_float, require_int, require_one_of
from .._utils.public import register_public


def _make_cache_block_slices(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Return row slices of an (`n_rows`, `n_columns`) matrix, small enough that a block's temporaries fit in cache."""
    return make_block_slices(n_rows, 32 * n_columns)


@register_public("skda.gaussian_process")
@dataclass(frozen=True)
class NeuralKernel:
    """The kernel of an infinitely wide ReLU network.

    From K = T = w² x·x'/d + b², each layer maps, with s = √(K(x,x) K(x',x')) and t = arccos(K/s),

    | K ← w² (s sin t + (π - t) K) / 2π + b²
    | T ← K + w² T (π - t) / 2π

    Parameters
    ----------
    kind : {"nngp", "ntk"}, default="nngp"
        K, the covariance of the outputs at initialisation, or T, the tangent kernel.
    depth : int, default=2
        The number of hidden layers.
    weight_std : float, default=√2
        w: the weights' standard deviation, times the square root of the layer's number of inputs.
    bias_std : float, default=1
        b: the biases' standard deviation.

    References
    ----------
    Lee et al., "Deep Neural Networks as Gaussian Processes", 2018. Jacot, Gabriel and Hongler, "Neural
    Tangent Kernel", 2018.

    Examples
    --------
    >>> from skda.gaussian_process import NeuralKernel
    >>> NeuralKernel("ntk", depth=1, bias_std=0)([[1, 0], [0, 1]]).round(3)
    array([[2.   , 0.318],
           [0.318, 2.   ]])
    """

    kind: str = "nngp"
    depth: int = 2
    weight_std: float = 2**0.5
    bias_std: float = 1.0

    def __post_init__(self) -> None:
        constraints = {
            "kind": require_one_of("nngp", "ntk"),
            "depth": require_int(0),
            "weight_std": POSITIVE,
            "bias_std": require_float(0),
        }
        for name, constraint in constraints.items():
            constraint.check(name, getattr(self, name))

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Array:
        """Return the matrix of covariances between the rows of ``X`` and of ``Y``, which defaults to ``X``."""
        X_dense = np.asarray(to_dense(X), float)
        if Y is None:
            return self._compute_gram_matrix(X_dense)
        Y_dense = np.asarray(to_dense(Y), float)
        result = X_dense @ Y_dense.T
        X_variances, Y_variances = self._compute_layer_variances(X_dense), self._compute_layer_variances(Y_dense)
        for rows in _make_cache_block_slices(len(X_dense), len(Y_dense)):
            result[rows] = self._apply_layers(result[rows], X_dense.shape[1], X_variances[:, rows], Y_variances)
        return result

    def _compute_gram_matrix(self, X: Array, tapes: list | None = None) -> Array:
        """Return ``kernel(X, X)``, computing the lower triangle in blocks and copying it to the upper triangle.

        If `tapes` is a list, append (row slice, column slice, tape of `_apply_layers`) to it for each block.
        """
        result, variances = X @ X.T, self._compute_layer_variances(X)
        for rows in _make_cache_block_slices(len(X), len(X)):
            columns = slice(rows.stop)
            tape: list | None = None if tapes is None else []
            result[rows, columns] = self._apply_layers(
                result[rows, columns], X.shape[1], variances[:, rows], variances[:, columns], tape
            )
            result[: rows.start, rows] = result[rows, : rows.start].T
            if tapes is not None:
                tapes.append((rows, columns, tape))
        return result

    def diag(self, X: ArrayLike) -> Array:
        """Return the diagonal of ``kernel(X)``, of shape (n_rows,)."""
        variances = self._compute_layer_variances(np.asarray(to_dense(X), float))
        return variances[-1] if self.kind == "nngp" else np.polyval(variances, self.weight_std**2 / 2)

    def _compute_layer_variances(self, X: Array) -> Array:
        """Return K(x, x) for each row x of `X`, before the first layer and after each, of shape (depth + 1, n_rows)."""
        variances = [self.weight_std**2 * np.einsum("ij,ij->i", X, X) / X.shape[1] + self.bias_std**2]
        for _ in range(self.depth):
            variances.append(self.weight_std**2 / 2 * variances[-1] + self.bias_std**2)
        return np.array(variances)

    def _apply_layers(
        self, dot_products: Array, n_features: int, X_variances: Array, Y_variances: Array, tape: list | None = None
    ) -> Array:
        """Return ``kernel(X, Y)`` by the recursion in the class docstring, overwriting `dot_products`, which is X Y'.

        `X_variances` and `Y_variances` come from `_compute_layer_variances`. If `tape` is a list, append each layer's
        (s, sin t, π - t, T) to it, for the backward pass of `with_gradient`.
        """
        layer_factor, K = self.weight_std**2 / (2 * np.pi), dot_products
        K *= self.weight_std**2 / n_features
        K += self.bias_std**2
        T = K.copy() if self.kind == "ntk" else None
        for X_variance, Y_variance in zip(X_variances[:-1], Y_variances[:-1]):
            s = np.dot((np.sqrt(X_variance) + 1e-150)[:, None], (np.sqrt(Y_variance) + 1e-150)[None])
            angle = np.divide(K, s)  # holds cos t until the arccos below
            angle.clip(-1, 1, out=angle)
            sine = np.square(angle)
            np.sqrt(np.subtract(1, sine, out=sine), out=sine)
            np.arccos(np.negative(angle, out=angle), out=angle)  # π - t
            if tape is not None:
                tape.append((s, sine.copy(), angle, T))
            K *= angle
            K += np.multiply(s, sine, out=sine)
            K *= layer_factor
            K += self.bias_std**2
            T = None if T is None else K + layer_factor * angle * T
        return K if T is None else T

    def with_gradient(self, X: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return ``kernel(X)`` and its vector-Jacobian product.

        That function maps a symmetric gradient with respect to ``kernel(X)`` to the gradient with respect to ``X``.
        """
        tapes: list = []
        gram, variances = self._compute_gram_matrix(X, tapes), self._compute_layer_variances(X)
        layer_factor = self.weight_std**2 / (2 * np.pi)

        def propagate_gradient(d_gram: Array) -> Array:
            d_products, d_variances = np.zeros(d_gram.shape), np.zeros((self.depth, len(X)))
            for rows, columns, tape in tapes:
                d_block = d_gram[rows, columns].copy()
                d_block[:, rows] /= 2  # adding the transpose below counts the diagonal block twice
                dK, dT = (d_block, 0.0) if self.kind == "nngp" else (0.0, d_block)
                for layer, (s, sine, angle, T) in reversed(list(enumerate(tape))):
                    d_output = layer_factor * (dK + dT)
                    dK, ds = d_output * angle, d_output * sine
                    if self.kind == "ntk":
                        # Equal rows (sin t = 0) have the same angle for any input scale, so their term is 0.
                        angle_term = layer_factor * dT * T / (s * np.where(sine > 1e-6, sine, np.inf))
                        dK, ds, dT = dK + angle_term, ds + angle_term * np.cos(angle), layer_factor * dT * angle
                    ds *= s
                    d_variances[layer, rows] += ds.sum(axis=1)
                    d_variances[layer, columns] += ds.sum(axis=0)
                d_products[rows, columns] = dK + dT
            d_input_variances = (self.weight_std**2 / 2) ** np.arange(self.depth) @ (d_variances / variances[:-1])
            input_factor = 2 * self.weight_std**2 / X.shape[1]
            return input_factor * ((d_products + d_products.T) @ X + d_input_variances[:, None] * X)

        return gram, propagate_gradient


@register_public("skda.gaussian_process")
@dataclass(frozen=True)
class EmbeddingKernel:
    """k([x, e], [x', e']) = K(x, x') e·e', on rows that end with an embedding of their domain.

    Parameters
    ----------
    kernel : kernel
        The kernel K of the features.
    n_features : int
        The number of leading columns that hold x.

    Examples
    --------
    >>> from skda.gaussian_process import EmbeddingKernel, NeuralKernel
    >>> import numpy as np
    >>> rows = np.array([[1.0, 1.0, 0.0], [1.0, 0.0, 1.0]])  # one x in two unrelated domains
    >>> EmbeddingKernel(NeuralKernel(), n_features=1)(rows).round(2)
    array([[5., 0.],
           [0., 5.]])
    """

    kernel: Any
    n_features: int

    def __call__(self, X: Array, Y: Array | None = None) -> Array:
        """Return the matrix of covariances between the rows of ``X`` and of ``Y``, which defaults to ``X``."""
        n_features = self.n_features
        result = self.kernel(X[:, :n_features], None if Y is None else Y[:, :n_features])
        result *= X[:, n_features:] @ (X if Y is None else Y)[:, n_features:].T
        return result

    def diag(self, X: Array) -> Array:
        """Return the diagonal of ``kernel(X)``, of shape (n_rows,)."""
        return self.kernel.diag(X[:, : self.n_features]) * (X[:, self.n_features :] ** 2).sum(axis=1)


@register_public("skda.gaussian_process")
@dataclass(frozen=True)
class TangentKernel:
    """J(x)·J(x'), where J is the gradient of one output of a finite network with respect to its weights.

    Parameters
    ----------
    network : DenseNetwork or KerasNetwork
        The network to differentiate.
    output : int, default=0
        The index of the output.
    amplitude : float, default=1
        The factor that multiplies the kernel.
    """

    network: Any
    output: int = 0
    amplitude: float = 1.0

    def __call__(self, X: Array, Y: Array | None = None) -> Array:
        """Return the matrix of covariances between the rows of ``X`` and of ``Y``, which defaults to ``X``."""
        # A dense layer's Jacobian is the outer product of its inputs and the gradients at its outputs.
        X_factors = self.network.compute_jacobian_factors(X, self.output)
        Y_factors = X_factors if Y is None else self.network.compute_jacobian_factors(Y, self.output)
        layer_kernels = [
            (X_inputs @ Y_inputs.T) * (X_gradients @ Y_gradients.T)
            for (X_inputs, X_gradients), (Y_inputs, Y_gradients) in zip(X_factors, Y_factors)
        ]
        return self.amplitude * np.sum(layer_kernels, axis=0)

    def diag(self, X: Array) -> Array:
        """Return the diagonal of ``kernel(X)``, of shape (n_rows,)."""
        layer_variances = [
            (inputs**2).sum(axis=1) * (gradients**2).sum(axis=1)
            for inputs, gradients in self.network.compute_jacobian_factors(X, self.output)
        ]
        return self.amplitude * np.sum(layer_variances, axis=0)
