"""Deep CORAL: hidden features that have equal covariance in both domains."""

from collections.abc import Sequence
from typing import Any

from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork


def compute_weighted_covariance(rows: Any, weights: Any) -> Any:
    """Return the covariance matrix of the columns of `rows`, under row `weights` that sum to 1."""
    from ._engine.backend import tf

    centred = rows - tf.tensordot(weights, rows, 1)
    return tf.matmul(weights[:, None] * centred, centred, transpose_a=True)


def coral_loss(networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, alignment_weight: Any) -> Any:
    """Return MSE + alignment_weight · |C_source - C_target|² / 4d², for the covariances C of the d hidden units."""
    from ._engine.backend import tf

    mse, features = compute_mse_and_features(networks[0], labelled, target)
    source_covariance, target_covariance = (
        compute_weighted_covariance(activations, weights) for activations, weights in features.split_by_domain()
    )
    return mse + alignment_weight * tf.reduce_mean(tf.square(source_covariance - target_covariance)) / 4


@register_public("skda")
@with_parameters
class DeepCORALRegressor(AligningEstimator):
    """Deep CORAL: a network whose last hidden layer has the same covariance in both domains.

    Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Sun and Saenko, "Deep CORAL: Correlation Alignment for Deep Domain Adaptation", 2016.

    Examples
    --------
    >>> from skda import DeepCORALRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> DeepCORALRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    alignment_weight: float = make_parameter(
        require_float(0), "λ: the weight of the distance between the covariances.", default=1.0
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `coral_loss` and its keyword arguments."""
        return coral_loss, {"alignment_weight": self.alignment_weight}
