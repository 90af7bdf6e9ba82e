"""Estimate a shift of the target's spectral axis, and a change between reflectance and absorbance, without labels.

Both use the covariance of the target's spectra. When they are on the source's axis and scale, their variation lies in
the source's principal subspace, whatever their mean. So neither another composition nor a baseline is mistaken for one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from ..._data.column_matching import parse_spectral_axis
from ..._data.schema import Schema
from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array
from .._graph.imputer import GaussianImputer
from .._graph.inputs import ColumnMap
from .._graph.spectra import INTENSITY_CONVERSIONS, resample_channels
from .._source.model import SourceModel
from .column_mapping import is_spectrum

MIN_ROWS, MAX_ROWS = 5, 20  # distinct spectra
MAX_MISSING_FRACTION = 0.1  # of the channels of a compared spectrum
MIN_COMPARED_CHANNELS, MAX_COMPARED_CHANNELS = 20, 200
MIN_SEARCH_CHANNELS, MIN_SEARCH_FRACTION = 4, 0.02  # shifts are searched up to both: in channels, and of the axis
N_GRID_POINTS = 13
MAX_CONVERTED_DISTANCE = 0.1  # a conversion that matches the mean spectra this well needs no other evidence
MAX_MEAN_STEP = 0.5  # between adjacent channels, over the mean spectrum's range; more indicates another variable
# A correction must lower the mismatch by this ratio, and to this value. See training/fit_spectral_thresholds.py.
MAX_MISMATCH_RATIO, MAX_MISMATCH = 0.6, 5.0


class SpectralCorrection(NamedTuple):
    """The change from the target's instrument to the source's."""

    conversion: str | None = None  # a key of INTENSITY_CONVERSIONS
    axis_shift: float = 0.0  # the true position of a target channel minus its stated one, in the axis's unit


class ShiftEstimate(NamedTuple):
    """The axis shift with the lowest mismatch, and the evidence for it."""

    shift: float
    mismatch: float
    # Over the lower of the mismatches at no shift and at the opposite one. Interpolation smooths noise, which lowers
    # the mismatch at any fractional shift, but equally in both directions.
    mismatch_ratio: float


@dataclass(frozen=True)
class SpectralComparison:
    """The axes of both domains, and the source's model of the channels that every searched shift keeps in range."""

    target_positions: Array
    positions: Array  # of the compared source channels
    imputer: GaussianImputer  # of those channels
    max_shift: float

    def resample_spectra(self, spectra: Array, shift: float) -> Array:
        """Return the target's `spectra` at the compared channels, if its axis is off by `shift`."""
        return resample_channels(spectra, find_channel_indices(self.target_positions + shift, self.positions))

    def compute_mismatch(self, spectra: Array, shift: float) -> float:
        """Return the squared Mahalanobis norm of the centred, resampled `spectra` over their squared Euclidean norm."""
        Z = self.resample_spectra(spectra - spectra.mean(axis=0), shift) / self.imputer.scale
        return float(np.vdot(Z, self.imputer.multiply_by_precision(Z)) / (np.vdot(Z, Z) + 1e-300))

    def estimate_shift(self, spectra: Array) -> ShiftEstimate:
        """Return the shift within `max_shift` that minimises the mismatch of `spectra`."""
        grid, spacing = np.linspace(-self.max_shift, self.max_shift, N_GRID_POINTS, retstep=True)
        best = grid[np.argmin([self.compute_mismatch(spectra, shift) for shift in grid])]
        bounds = np.clip([best - spacing, best + spacing], -self.max_shift, self.max_shift)
        result = minimize_scalar(
            lambda shift: self.compute_mismatch(spectra, shift), bounds=bounds, options={"xatol": spacing / 300}
        )
        reference = min(self.compute_mismatch(spectra, shift) for shift in (0, -result.x))
        is_interior = abs(result.x) < self.max_shift - spacing / 100  # on a bound, the minimum is outside the range
        ratio = result.fun / reference if is_interior and reference else 1.0
        return ShiftEstimate(float(result.x), float(result.fun), float(ratio))

    def compute_mean_distance(self, spectra: Array) -> float:
        """Return the RMS difference between the mean of `spectra` and the source's, over the range of the source's."""
        difference = self.resample_spectra(spectra, 0).mean(axis=0) - self.imputer.mean
        return float(np.sqrt(np.mean(difference**2)) / (np.ptp(self.imputer.mean) + 1e-300))

    def convert_spectra(self, spectra: Array) -> tuple[str, Array] | None:
        """Return the conversion that gives about the source's mean spectrum, and the converted `spectra`; or None.

        Every conversion is decreasing, so none is tried unless the domains' mean spectra are negatively correlated.
        """
        if self.resample_spectra(spectra, 0).mean(axis=0) @ (self.imputer.mean - self.imputer.mean.mean()) >= 0:
            return None
        min_distance, best = 1.0, None
        for name, convert_intensities in INTENSITY_CONVERSIONS.items():
            converted = convert_intensities(spectra)
            converted = _fill_missing_channels(converted[np.isnan(converted).mean(axis=1) <= MAX_MISSING_FRACTION])
            if len(converted) >= MIN_ROWS and (distance := self.compute_mean_distance(converted)) < min_distance:
                min_distance, best = distance, (name, converted)
        return best

    def select_correction(self, spectra: Array) -> SpectralCorrection:
        """Return the conversion and the shift of `spectra`, each only if its evidence meets the limits."""
        conversion, estimate = None, self.estimate_shift(spectra)
        if best := self.convert_spectra(spectra):
            name, converted = best
            candidate = self.estimate_shift(converted)
            is_better = candidate.mismatch < min(MAX_MISMATCH_RATIO * estimate.mismatch, MAX_MISMATCH)
            if is_better or self.compute_mean_distance(converted) < MAX_CONVERTED_DISTANCE:
                conversion, estimate = name, candidate
        is_shifted = estimate.mismatch_ratio < MAX_MISMATCH_RATIO and estimate.mismatch < MAX_MISMATCH
        return SpectralCorrection(conversion, estimate.shift if is_shifted else 0.0)


def find_channel_indices(channel_positions: Array, positions: Array) -> Array:
    """Return the fractional index of each of `positions` in the monotonic `channel_positions`; -1 outside them."""
    order = np.argsort(channel_positions)
    return np.interp(positions, channel_positions[order], order, left=-1, right=-1)


def prepare_comparison(
    source_schema: Schema, imputer: GaussianImputer, target_schema: Schema, values: Array
) -> tuple[SpectralComparison, Array] | None:
    """Return the comparison of both tables' spectra, and up to MAX_ROWS spectra of the target's numeric `values`.

    `imputer` is the source's. The result is None unless both tables have a smooth spectrum in adjacent, ordered
    columns, and the target has MIN_ROWS distinct, nearly complete rows.
    """
    if len(imputer.mean) < MIN_COMPARED_CHANNELS or not is_spectrum(imputer):
        return None
    source_axis, target_axis = parse_spectral_axis(source_schema), parse_spectral_axis(target_schema)
    if not source_axis or not target_axis:
        return None
    source_columns, source_positions = map(np.array, zip(*source_axis.items()))
    target_columns, target_positions = map(np.array, zip(*target_axis.items()))
    spectra, steps = values[:, target_columns], np.diff(target_positions)
    spectra = spectra[np.isnan(spectra).mean(axis=1) <= MAX_MISSING_FRACTION]
    sort_keys = np.nan_to_num(spectra[:, :: max(1, len(target_columns) // 4)])
    spectra = spectra[np.unique(sort_keys, axis=0, return_index=True)[1]]  # distinct, and independent of the row order
    is_ordered = (np.diff(target_columns) == 1).all() and ((steps > 0).all() or (steps < 0).all())
    mean_spectrum = imputer.mean[source_columns[np.argsort(source_positions)]]
    is_continuous = abs(np.diff(mean_spectrum)).max() < MAX_MEAN_STEP * np.ptp(mean_spectrum)
    max_shift = max(MIN_SEARCH_CHANNELS * np.median(abs(steps)), MIN_SEARCH_FRACTION * np.ptp(target_positions))
    is_compared = abs(source_positions - np.mean(target_positions[[0, -1]])) < np.ptp(target_positions) / 2 - max_shift
    is_compared &= imputer.scale[source_columns] > 0
    if not is_ordered or not is_continuous or len(spectra) < MIN_ROWS or is_compared.sum() < MIN_COMPARED_CHANNELS:
        return None
    channels = np.flatnonzero(is_compared)[make_stride_slice(is_compared.sum(), MAX_COMPARED_CHANNELS)]
    compared = source_columns[channels]
    imputer = GaussianImputer(
        imputer.mean[compared], imputer.scale[compared], imputer.loadings[compared], imputer.noise_variance
    )
    comparison = SpectralComparison(target_positions, source_positions[channels], imputer, max_shift)
    return comparison, _fill_missing_channels(spectra[make_stride_slice(len(spectra), MAX_ROWS)])


def _fill_missing_channels(spectra: Array) -> Array:
    """Return a copy of `spectra` in which a cubic spline through each row replaces its missing values."""
    filled, channels = spectra.copy(), np.arange(spectra.shape[1])
    for row, is_missing in zip(filled, np.isnan(spectra)):
        if is_missing.any():
            known = channels[~is_missing]
            row[is_missing] = CubicSpline(known, row[known])(channels[is_missing].clip(known[0], known[-1]))
    return filled


def correct_spectra(source: SourceModel, column_map: ColumnMap, values: Array) -> tuple[ColumnMap, SpectralCorrection]:
    """Return `column_map` with any spectral correction that the target's numeric `values` call for, and the correction.

    A model of several sites gets none, because one `column_map` serves all of its sites.
    """
    if column_map.site_column is not None:
        return column_map, SpectralCorrection()
    values = column_map.sentinel_detector(values)
    prepared = prepare_comparison(source.schema, source.imputer, column_map.schema, values)
    correction = prepared[0].select_correction(prepared[1]) if prepared else SpectralCorrection()
    if not any(correction):
        return column_map, correction
    source_columns, source_positions = map(np.array, zip(*parse_spectral_axis(source.schema).items()))
    target_columns, target_positions = map(np.array, zip(*parse_spectral_axis(column_map.schema).items()))
    numeric_indices = column_map.numeric_indices.astype(float)
    channel_indices = find_channel_indices(target_positions + correction.axis_shift, source_positions)
    numeric_indices[source_columns] = np.where(channel_indices < 0, -1, target_columns[0] + channel_indices)
    corrected = replace(
        column_map,
        numeric_indices=numeric_indices,
        channel_range=(int(target_columns[0]), int(target_columns[-1]) + 1),
        intensity_conversion=correction.conversion,
    )
    return corrected, correction
