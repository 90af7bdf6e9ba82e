"""DARE-GRAM: hidden features whose inverse Gram matrices are aligned between the domains."""

from collections.abc import Sequence
from typing import Any

from .._utils.parameters import make_parameter, require_float, require_int, require_sequence_of, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork

MAX_HIDDEN_UNITS = 128  # each step computes two eigendecompositions of this size
EIGENVALUE_TOLERANCE = 1e-5  # an eigenvalue or a difference of two below this fraction of the largest is rounding error


def compute_truncated_inverse(gram: Any, eigenvalues: Any, eigenvectors: Any, retained_mask: Any) -> tuple[Any, Any]:
    """Return the pseudo-inverses of the stacked matrices `gram` and their eigenvalues, both differentiable in `gram`.

    A pseudo-inverse uses the eigenvalues where `retained_mask` is 1. The derivative of an eigenvector is infinite at a
    repeated eigenvalue, so that of the inverse is computed from the divided differences of 1/λ (Daleckii and Krein).
    """
    from ._engine.backend import tf

    reciprocals = retained_mask / (eigenvalues + EIGENVALUE_TOLERANCE * eigenvalues[:, -1:])
    row_reciprocals, column_reciprocals = reciprocals[:, :, None], reciprocals[:, None, :]
    differences = eigenvalues[:, :, None] - eigenvalues[:, None, :]
    # The regularised divided difference, for pairs in which an eigenvalue is truncated.
    truncated_pairs = (
        (row_reciprocals - column_reciprocals)
        * differences
        / (differences * differences + tf.square(EIGENVALUE_TOLERANCE * eigenvalues[:, -1:, None]))
    )
    is_retained_pair = retained_mask[:, None] * retained_mask > 0
    divided_differences = tf.where(is_retained_pair, -row_reciprocals * column_reciprocals, truncated_pairs)
    # The value is 0; this term only carries the gradient of `gram`, in the eigenbasis.
    perturbation = tf.matmul(eigenvectors, gram - tf.stop_gradient(gram), transpose_a=True) @ eigenvectors
    eigenbasis_inverse = tf.linalg.diag(reciprocals) + divided_differences * perturbation
    inverse = tf.matmul(eigenvectors @ eigenbasis_inverse, eigenvectors, transpose_b=True)
    return inverse, eigenvalues + tf.linalg.diag_part(perturbation)


def dare_gram_loss(
    networks: Sequence[BoundNetwork],
    labelled: Batch,
    target: Batch,
    angle_weight: Any,
    scale_weight: Any,
    threshold: Any,
) -> Any:
    """Return MSE + angle_weight · A + scale_weight · S, from the two domains' Gram matrices of the hidden features.

    A is the mean of 1 - cos between corresponding columns of the rank-k pseudo-inverses. S is the distance between the
    k leading eigenvalues, divided by k. k is the smallest rank that covers the fraction `threshold` of both traces.
    """
    from ._engine.backend import tf

    mse, features = compute_mse_and_features(networks[0], labelled, target)
    if (n_units := features.activations.shape[1]) > MAX_HIDDEN_UNITS:
        raise ValueError(
            f"DAREGRAMRegressor supports at most {MAX_HIDDEN_UNITS} units in the last hidden layer; got {n_units}. "
            "Append a narrower layer to hidden_layer_sizes or model."
        )
    with_intercept = [
        (tf.pad(activations, [(0, 0), (1, 0)], constant_values=1), weights)
        for activations, weights in features.split_by_domain()
    ]
    gram = tf.stack([tf.matmul(weights[:, None] * Z, Z, transpose_a=True) for Z, weights in with_intercept])
    eigenvalues, eigenvectors = tf.linalg.eigh(tf.stop_gradient(gram))  # in ascending order
    eigenvalues = tf.maximum(eigenvalues, 1e-12)
    sum_of_larger = tf.cumsum(eigenvalues, axis=1, exclusive=True, reverse=True)
    trace_fractions = sum_of_larger / tf.reduce_sum(eigenvalues, axis=1, keepdims=True)
    retained_mask = tf.cast(tf.reduce_any(trace_fractions < threshold, axis=0), tf.float32)
    inverse, eigenvalues = compute_truncated_inverse(gram, eigenvalues, eigenvectors, retained_mask)
    source_inverse, target_inverse = tf.unstack(tf.math.l2_normalize(inverse, axis=1, epsilon=1e-8))
    angle_term = tf.reduce_mean(1 - tf.reduce_sum(source_inverse * target_inverse, axis=0))
    distance = tf.sqrt(tf.reduce_sum(retained_mask * tf.square(eigenvalues[0] - eigenvalues[1])) + 1e-12)
    scale_term = distance / tf.reduce_sum(retained_mask)
    return mse + angle_weight * angle_term + scale_weight * scale_term


@register_public("skda")
@with_parameters
class DAREGRAMRegressor(AligningEstimator):
    """DARE-GRAM: a network whose last hidden layer has the same inverse Gram matrix in both domains.

    That matrix is the part of the least-squares solution that does not depend on the labels.

    Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Nejjar, Wang and Fink, "DARE-GRAM: Unsupervised Domain Adaptation Regression by Aligning Inverse Gram
    Matrices", 2023.

    Examples
    --------
    >>> from skda import DAREGRAMRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> DAREGRAMRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    hidden_layer_sizes: Any = make_parameter(
        require_sequence_of(require_int(1)) | require_int(1),
        "The width of each ReLU layer. The time per step is cubic in the last width, which is at most 128.",
        default=(96, 16),
    )
    angle_weight: float = make_parameter(
        require_float(0), "α: the weight of the angles between the inverses.", default=0.05
    )
    scale_weight: float = make_parameter(
        require_float(0), "The weight of the distance between the eigenvalues.", default=0.001
    )
    threshold: float = make_parameter(
        require_float(0, 1, "()"),
        "T: the fraction of a Gram matrix's trace that its pseudo-inverse retains.",
        default=0.9,
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `dare_gram_loss` and its keyword arguments."""
        return dare_gram_loss, {name: getattr(self, name) for name in ("angle_weight", "scale_weight", "threshold")}
