"""A transfer task, and the draws of labelled rows from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

LABEL_COUNTS = (5, 20, 100)
MIN_TEST_ROWS = 40
MAX_TARGET_ROWS = 400
LABEL_WINDOW_ROWS = 120  # a chronological task has its labels among this many first rows


class LabelDraw(NamedTuple):
    """Indices into the target's rows."""

    visible: np.ndarray  # the rows that are passed to adapt
    labelled: np.ndarray  # those of them that have a label
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Task:
    """A labelled source, and a target whose labels are revealed by `draw_labels`."""

    X: pd.DataFrame
    y: np.ndarray
    X_target: pd.DataFrame
    y_target: np.ndarray
    description: str  # how it was generated
    table: str | None = None  # the real table that it was cut from
    domain_column: str | None = None
    standards: tuple[pd.DataFrame, pd.DataFrame] | None = None
    is_chronological: bool = False  # if so, the test rows are later than all rows that adapt sees

    @property
    def label_counts(self) -> list[int]:
        """The LABEL_COUNTS that leave MIN_TEST_ROWS target rows to test on."""
        return [count for count in LABEL_COUNTS if count + MIN_TEST_ROWS <= len(self.y_target)]

    def draw_labels(self, label_count: int, seed: int) -> LabelDraw:
        """Return a draw of `label_count` rows. For one `seed`, draws are nested and have the same test rows."""
        rng, rows = np.random.default_rng(seed), np.arange(len(self.y_target))
        if self.is_chronological:
            window, later = np.split(rows, [LABEL_WINDOW_ROWS])
            return LabelDraw(window, rng.permutation(window)[:label_count], later)
        order = rng.permutation(rows)
        return LabelDraw(rows, order[:label_count], order[max(self.label_counts) :])
