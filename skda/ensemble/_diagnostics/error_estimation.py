"""The expected RMSE on new rows. Results have shape (3, n_outputs): the estimate, and the ends of a 90% interval."""

import numpy as np

from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array
from .._arguments import TargetData
from .._calibration.calibrate import CalibrationResult
from .._graph.quantiles import CENTRAL_Z_SCORES, compute_central_std
from .._source.model import SourceModel
from .._source.output import SourceOutput
from .._target.result import OutputFit, TargetFit

MAX_VARIANCE_ROWS = 32  # unlabelled rows over which the predictive variance is averaged
PRIOR_LABEL_COUNT = 3  # an estimate from standards or from sites counts as this many labels per target site
INTERVAL_Z_SCORE = 2.3  # on real tables, 90% of true log RMSEs are within this many standard deviations
# Of the features of `compute_error_features`, for the median and the 5% and 95% quantiles of the log of that ratio.
# They are fitted by training/fit_error_estimate.py.
ERROR_COEFFICIENTS = np.array(
    [
        [0.01, -0.04, 0.0, 0.06, 0.0, 0.52, 0.2],
        [-0.17, -0.0, -0.46, 0.85, 0.0, 0.94, -0.16],
        [0.15, 0.87, 1.73, -0.15, 0.0, 0.14, 1.37],
    ]
)


def _compute_source_rmse(output: SourceOutput) -> float:
    """Return the out-of-sample RMSE of `output` on the source."""
    return output.label_model.label_std * np.sqrt(max(1 - output.label_model.r2, 0))


def _compute_tail_factor(output: SourceOutput) -> float:
    """Return the RMS of the source's residuals over the std that their 90% interval implies, between 1 and 3."""
    residuals = output.standardized_residuals
    central_std = compute_central_std(*np.quantile(residuals, [0.05, 0.95]))
    return np.clip(np.sqrt(np.mean(residuals**2)) / (central_std + 1e-12), 1, 3)


def _add_interval(median_rmse: float, n_labels: float, output: SourceOutput) -> Array:
    """Return the mean and the 90% interval of a log-normal RMSE. Few labels and heavy-tailed residuals widen it."""
    log_variance = 0.25 / np.sqrt(n_labels) + (0.6 * min(output.tail_index, 1.25)) ** 2
    half_width = INTERVAL_Z_SCORE * np.sqrt(log_variance)
    return median_rmse * np.exp([log_variance / 2, -half_width, half_width])


def _average_variances(stds: Array) -> float:
    """Return the mean of `stds`². The largest is lowered to the second largest."""
    return np.mean(np.minimum(stds, np.sort(stds)[-min(2, len(stds))]) ** 2)


def compute_error_features(output: SourceOutput, fit: OutputFit, stds: Array, n_unlabelled: int) -> tuple[float, Array]:
    """Return the RMSE that the intervals imply, and the features on which its ratio to the true RMSE depends.

    `stds` are those of a subsample of the `n_unlabelled` rows. Each labelled row counts with its label left out.
    """
    counts, samples = [n_unlabelled, len(fit.y)], [values + 1e-150 for values in (stds, fit.loo_std)]
    rmse = np.sqrt(np.average(list(map(_average_variances, samples)), weights=counts))
    log_spread = np.log(rmse) - np.average([np.log(values).mean() for values in samples], weights=counts)
    observed_mse = _average_variances(abs(fit.loo_residuals[~fit.is_outlier]))
    log_ratio, n_groups = np.log(observed_mse / rmse**2 + 1e-3).clip(max=3) / 2, fit.n_groups
    features = [
        1,
        n_groups**-0.5,
        np.clip(log_spread, 0, 1.5),
        log_ratio * n_groups / (n_groups + 5),
        min(np.log(_compute_tail_factor(output)), 0.2),
        np.log(fit.label_scale * _compute_source_rmse(output) / rmse + 0.1).clip(max=1) / np.sqrt(n_groups),
        min(output.tail_index, 1.25),
    ]
    return rmse, np.array(features)


def estimate_source_errors(source: SourceModel) -> Array:
    """Return the expected RMSE of each output of `source` on new source rows, with its interval."""
    return np.column_stack(
        [
            _add_interval(_compute_source_rmse(output), len(output.standardized_residuals), output)
            for output in source.outputs
        ]
    )


def estimate_target_errors(
    source: SourceModel, target: TargetData, calibration: CalibrationResult, fit: TargetFit
) -> Array:
    """Return the expected RMSE of each output on new target rows; NaN without labels, standards or source sites.

    It starts from the variance that the 90% intervals imply over the target's subsample, without rows that have extreme
    values. The predictive variance itself is higher, since it includes rare targets that have a large error.
    """
    inputs, labelled = calibration.inputs, target.labelled_subsample_indices
    unlabelled = np.setdiff1d(np.flatnonzero(~calibration.is_outlier.any(axis=1)), labelled)
    rows = unlabelled if len(unlabelled) else np.arange(len(inputs.numeric_values))
    rows = rows[make_stride_slice(len(rows), MAX_VARIANCE_ROWS)]
    quantiles = fit.model.compute_quantiles(inputs.take_rows(rows), CENTRAL_Z_SCORES)[1]
    all_stds, errors = compute_central_std(*np.unstack(quantiles, axis=1)), np.full((3, len(source.outputs)), np.nan)
    for index, (output, stds) in enumerate(zip(source.outputs, all_stds.T)):
        if output_fit := fit.outputs.get(index):
            rmse, features = compute_error_features(output, output_fit, stds, len(unlabelled))
            low, median, high = np.sort(rmse * np.exp(ERROR_COEFFICIENTS @ features))
            errors[:, index] = median, low, high
        elif target.standards or source.has_sites:
            count = np.clip(output.n_sites, PRIOR_LABEL_COUNT, PRIOR_LABEL_COUNT * len(np.unique(target.sites)))
            errors[:, index] = _add_interval(
                np.sqrt(_average_variances(stds)) * _compute_tail_factor(output), count, output
            )
    return errors
