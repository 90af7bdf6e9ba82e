"""Find several columns whose unit changed together, such as all areas from square feet to square metres.

Each of them alone may pass for a real shift, the more so as the others shift too. One factor for all is far less
probable as a real shift.
"""

import numpy as np

from ..._utils.arrays import Array
from .._source.stats import ColumnStats
from . import faults
from .faults import ColumnShift, Fault

SHARED_UNIT_COST = 5.5  # of each column after the first; fitted by training/fit_shared_unit_cost.py
MIN_MEMBER_GAIN = 3.0  # by which the factor must lower the cost of a column
MIN_LOG_FACTOR = np.log(2)
LOG_FACTOR_TOLERANCE = 0.5  # between the factors that are estimated for two columns of one unit
MAX_OTHER_CHANGE = 0.65  # in log factors, relative to the group's; lengths change half as much as areas
MAX_GROUPS = 3


def _fit_shared_factor(source: ColumnStats, target: ColumnStats, columns: Array, log_factors: Array) -> Fault | None:
    """Return the fault of those of `columns` that one factor explains, if they are at least two."""
    shift = ColumnShift.from_stats(source, target, suspect_columns=columns)
    indices, factor = np.searchsorted(shift.columns, columns), np.exp(np.median(log_factors))
    remaining_cost = shift.compute_shift_cost(factor)
    no_fault_cost = np.minimum(shift.compute_shift_cost(1.0), remaining_cost + faults.compute_growth_cost(factor))
    gains = (no_fault_cost - remaining_cost)[indices]
    if np.sum(is_member := gains > MIN_MEMBER_GAIN) < 2:
        return None
    cost = faults.UNIT_COST + shift.multiplicity_cost + SHARED_UNIT_COST * (is_member.sum() - 1)
    log_odds = gains[is_member].sum() - cost
    log_scale_std = shift.estimate_log_scale_std(np.False_)[indices[is_member]].mean()
    return Fault(tuple(columns[is_member].tolist()), factor, 0.0, log_odds, log_scale_std)


def add_shared_unit_faults(candidates: list[Fault], source: ColumnStats, target: ColumnStats) -> list[Fault]:
    """Return `candidates`, in which a fault of several columns replaces their own faults if it is more probable."""
    shift = ColumnShift.from_stats(source, target)
    log_factors = np.log(shift.estimate_scale(shift.source_mean))
    is_suspect = shift.has_target_std & (abs(log_factors) > MIN_LOG_FACTOR)
    columns, log_factors = shift.columns[is_suspect], log_factors[is_suspect]
    for _ in range(MAX_GROUPS):
        ordered = np.sort(log_factors)
        counts = np.searchsorted(ordered, ordered + LOG_FACTOR_TOLERANCE) - np.arange(len(ordered))
        if counts.max(initial=0) < 2:
            break
        is_near = np.isin(log_factors, ordered[counts.argmax() :][: counts.max()])
        shared = _fit_shared_factor(source, target, columns[is_near], log_factors[is_near])
        # If a further column has changed almost as much or more, the target is really larger or smaller.
        is_real = (log_factors[~is_near] / np.median(log_factors[is_near]) > MAX_OTHER_CHANGE).any()
        columns, log_factors = columns[~is_near], log_factors[~is_near]
        if shared and not is_real and shared.log_odds > -faults.LOG_ODDS_THRESHOLD:
            replaced = [fault for fault in candidates if fault.columns[0] in shared.columns]
            accepted = [fault.log_odds for fault in replaced if fault.log_odds > 0]
            if not accepted or shared.log_odds > sum(accepted):
                candidates = [fault for fault in candidates if fault not in replaced] + [shared]
    return candidates
