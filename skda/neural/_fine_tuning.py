"""Fine-tuning: train on the source, then continue training on the target."""

import numpy as np

from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer
from .._utils.parameters import BOOLEAN, POSITIVE, make_parameter, require_int, with_parameters
from .._utils.public import register_public
from ._engine.keras_network import KerasNetwork
from ._engine.network_groups import NetworkSpec
from ._estimator import Schedule, squared_loss
from ._pretraining import PretrainingEstimator


@register_public("skda")
@with_parameters
class FineTuningRegressor(PretrainingEstimator):
    """A network trained on the source, or a pretrained Keras model, that is then fine-tuned on the target.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean loss in each epoch of the last phase.
    n_iter_ : int
        The number of epochs run in the last phase.

    Examples
    --------
    >>> from skda import FineTuningRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = FineTuningRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > 0.7
    True
    """

    pretrained: bool = make_parameter(
        BOOLEAN,
        """Whether to start from the weights of ``model``. It then receives raw features and labels, with no max-norm
        constraint, weight decay or calibration. It is fine-tuned on the labelled target rows, or on ``X, y`` when
        there is no ``X_target``.""",
        default=False,
    )
    n_frozen_layers: int = make_parameter(
        require_int(0), "The number of leading layers with weights that are frozen during fine-tuning.", default=0
    )
    fine_tuning_iter: int = make_parameter(require_int(1), "The number of fine-tuning epochs.", default=100)
    fine_tuning_rate: float = make_parameter(POSITIVE, "Adam's learning rate during fine-tuning.", default=0.001)

    _needs_target_labels = True

    def _fit_network_scalers(self, domains: Domains) -> None:
        """Use identity scalers for a pretrained model, and otherwise fit them as the base class does."""
        if self.pretrained:
            self._feature_scaler = Standardizer.make_identity(self.n_features_in_)
            self._label_scaler = Standardizer.make_identity(domains.source.y.shape[1])
        else:
            super()._fit_network_scalers(domains)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Copy the pretrained ``model`` or train a network on the source, and then fine-tune it."""
        if self.pretrained and not hasattr(self.model, "get_weights"):
            raise ValueError(
                f"pretrained=True requires a trained keras.Model as model; got model={self.model!r}. "
                "Pass the trained model, or set pretrained=False."
            )
        domains = self._prepare_training(domains)
        if self.pretrained:
            self._networks = [KerasNetwork.from_model(self.model, self.n_features_in_, domains.source.y.shape[1], None)]
        else:
            domains = self._pretrain_on_source(domains, rng)
        if self.pretrained or len(domains.target):
            self._run_fine_tuning(*self._split_validation(domains, rng), rng)

    def _run_fine_tuning(self, training: Domains, validation: Sample | None, rng: np.random.Generator) -> None:
        """Train the unfrozen layers on ``training.target``, or on ``training.source`` if it has no target labels."""
        if self.n_frozen_layers >= (n_layers := self._networks[0].n_layers):
            raise ValueError(
                f"n_frozen_layers must be less than the network's {n_layers} layers with weights; got "
                f"{self.n_frozen_layers}. Set n_frozen_layers <= {n_layers - 1}."
            )
        network = self._networks[0].freeze_layers(self.n_frozen_layers)
        spec = NetworkSpec(network) if self.pretrained else self._make_spec(network)
        sample = training.target if len(training.target) else training.source
        schedule = Schedule(self.fine_tuning_iter, self.fine_tuning_rate)
        self.loss_curve_ = np.empty(0)
        self._train_networks(squared_loss, [spec], [sample], validation, rng, schedule)
