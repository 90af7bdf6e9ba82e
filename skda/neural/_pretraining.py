"""The base class of network estimators that pretrain on the source, calibrate the labels, and then adapt."""

import math
from dataclasses import replace

import numpy as np

from .._data.domains import Domains
from .._utils.parameters import with_parameters
from ..base._calibration import CalibratingRegressor
from ._estimator import NeuralEstimator, Schedule

# The adaptation phase gets a fraction of the epochs and of the learning rate that is proportional to the number of
# target labels, within these bounds, because a network quickly overfits few labels.
EPOCH_FRACTION_PER_LABEL, MIN_EPOCH_FRACTION, MAX_EPOCH_FRACTION = 1 / 160, 1 / 8, 1 / 2
RATE_FRACTION_PER_LABEL, MIN_RATE_FRACTION = 1 / 120, 1 / 3


@with_parameters
class PretrainingEstimator(CalibratingRegressor, NeuralEstimator):
    """A network estimator whose first training phase uses only the source."""

    def _split_schedule(self, domains: Domains) -> tuple[Schedule, Schedule]:
        """Return the schedules of the pretraining and the adaptation phase, which divide the epochs between them."""
        (n_epochs, learning_rate), n_labels = self._choose_schedule(domains.source), len(domains.target)
        epoch_fraction = np.clip(EPOCH_FRACTION_PER_LABEL * n_labels, MIN_EPOCH_FRACTION, MAX_EPOCH_FRACTION)
        rate_fraction = np.clip(RATE_FRACTION_PER_LABEL * n_labels, MIN_RATE_FRACTION, 1)
        adaptation = Schedule(math.ceil(n_epochs * epoch_fraction), learning_rate * rate_fraction)
        return Schedule(max(n_epochs - adaptation.n_epochs, 1), learning_rate), adaptation

    def _pretrain_on_source(
        self, domains: Domains, rng: np.random.Generator, schedule: Schedule | None = None
    ) -> Domains:
        """Train a new task network on the source, and calibrate its output to the target labels where that applies.

        Returns `domains`, with the source labels in the target's units if the network was calibrated.
        """
        training, validation = self._split_validation(replace(domains, target=domains.target[:0]), rng)
        self._train_single_network(training.source, validation, rng, schedule)
        network, source_scaler = self._networks[0], self._label_scaler
        if not self._should_calibrate(domains) or not network.has_linear_output:
            return domains
        predictions = source_scaler.inverse_transform(self._compute_output_in_blocks(domains.target.X))
        self._label_scaler = self._fit_label_calibration(source_scaler, domains.target, predictions)
        output_factor = self.label_gain_ * source_scaler.scale * self._label_scaler.inverse_scale
        self._networks = [network.scale_outputs(output_factor)]
        return replace(domains, source=replace(domains.source, y=self._to_target_units(domains.source.y)))
