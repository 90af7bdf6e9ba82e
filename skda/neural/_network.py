"""The baseline network, without adaptation."""

import numpy as np

from .._data.domains import Domains
from .._utils.parameters import BOOLEAN, make_parameter, with_parameters
from .._utils.public import register_public
from ._estimator import squared_loss
from ._pretraining import PretrainingEstimator


@register_public("skda")
@with_parameters
class NetworkRegressor(PretrainingEstimator):
    """The papers' baseline network, trained on the weighted squared error of all labelled rows.

    It is the baseline without adaptation, and a base estimator for the reweighters.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean loss in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    de Mathelin, Richard, Mougeot and Vayatis, "Adversarial Weighting for Domain Adaptation in
    Regression", 2020.

    Examples
    --------
    >>> from skda import NetworkRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift()
    >>> NetworkRegressor().fit(X, y).score(X, y) > 0.9
    True
    """

    calibrate: bool = make_parameter(
        BOOLEAN,
        """Whether to pretrain on the source and map its labels into the target's units before pooling them, as
        `WANNRegressor` does. The offset and the scale of that map are ``label_offset_`` and ``label_gain_``.""",
        default=False,
    )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train on the pooled labelled rows. With calibration, pretrain on the source first."""
        domains = self._prepare_training(domains)
        if not self._should_calibrate(domains):
            training, validation = self._split_validation(domains, rng)
            return self._train_single_network(training.pool_labelled(), validation, rng)
        pretraining, adaptation = self._split_schedule(domains)
        training, validation = self._split_validation(self._pretrain_on_source(domains, rng, pretraining), rng)
        spec = self._make_spec(self._networks[0])
        self._train_networks(squared_loss, [spec], [training.pool_labelled()], validation, rng, adaptation)
