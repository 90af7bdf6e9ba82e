"""A task after the source stage and column calibration."""

from typing import NamedTuple

import numpy as np

from skda.ensemble._target.source_view import SourceRows, SourceSummary

SITE_TERM_WIDTHS = {"site_effects": 16, "site_factors": 3}


class CachedTask(NamedTuple):
    """Every target row with its label, in units of the source's standard deviation."""

    family: str
    summary: SourceSummary
    rows: SourceRows
    y: np.ndarray
    bounds: np.ndarray  # the lower and the upper bound of the source's labels
    is_chronological: bool  # if so, the rows are in order of time
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    is_labellable: np.ndarray | None = None  # labels are drawn from these rows first
    step_time: float | None = None  # of a step that an augmentation added; NaN if there is known to be none
    unit_factor: float = 1.0  # by which an augmentation multiplied the labels

    @property
    def prediction(self) -> np.ndarray:
        """The source's prediction under the first calibration."""
        return self.rows.predictions[:, 0]

    def replace_rows(self, **fields: np.ndarray | None) -> CachedTask:
        """Return the task with these `fields` of its `rows` replaced."""
        return self._replace(rows=self.rows._replace(**fields))

    def take_rows(self, indices: np.ndarray) -> CachedTask:
        """Return the task with only the rows `indices`, in that order."""

        def take_values(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[indices]

        return self._replace(
            rows=SourceRows(*map(take_values, self.rows)),
            y=self.y[indices],
            sample_weight=take_values(self.sample_weight),
            groups=take_values(self.groups),
            is_labellable=take_values(self.is_labellable),
        )
