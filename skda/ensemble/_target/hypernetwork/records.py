"""The inputs of the hypernetwork, and the layout of the hyperparameters that it sets."""

from typing import Any, NamedTuple

type Tensor = Any  # an array of any array API library, or an Expression

# The prior means are the source's prediction, the same under the second column calibration, the first times a fitted
# factor, the first with no Gaussian process, and a constant.
COMPONENTS = ("residual", "recalibrated", "rescaled", "source only", "target only")
RESCALED, SOURCE_ONLY, TARGET_ONLY = map(COMPONENTS.index, ("rescaled", "source only", "target only"))

# Each has one amplitude per component. The first three are always present, and the next two have a length scale per
# column. The rest have no other hyperparameter.
TERMS = (
    "weighted noise",
    "noise",
    "constant",
    "matern",
    "rbf",
    "prediction",
    "leaves",
    "near leaves",
    "site effects",
    "site factors",
    "site offset",
    "site random walk",
    "random walk",
    "autocorrelation",
    "principal components",
    "new categories",
    "groups",
)
SOURCE_TERMS = ("prediction", "leaves", "near leaves", "site effects", "site factors")  # not in a target-only model

# Each column has one scale per channel: of its slope in four bases, of its slope per site, and two inverse lengths.
CHANNELS = ("linear", "clipped", "absolute", "interaction", "site", "matern", "rbf")
N_BASES = 4
N_ROW_FEATURES = 13
N_SIGNAL_FEATURES, N_NOISE_FEATURES = 4, 7  # the leading row features, on which these scales depend


class Rows(NamedTuple):
    """The inputs of the kernels for some rows. A field is None if the task has no such structure."""

    predictions: Tensor  # (n, 2): the source's, under the first and the second column calibration
    columns: Tensor  # (n, C), centred on the labelled rows; the first is the source's prediction
    clipped_columns: Tensor  # to about the range of the labelled rows
    extrapolation: Tensor  # what that clipping removed
    clipped_prediction: Tensor  # (n, 1): the first of `clipped_columns`
    features: Tensor  # (n, N_ROW_FEATURES), on which variances and mixture weights depend
    leaves: Tensor = None  # (n, n_trees): positions in the source's trees
    principal_components: Tensor = None  # of a table that has more than C columns
    new_categories: Tensor = None  # (n, n_columns): positive codes, and 0 for a category that the source has
    times: Tensor = None  # (n, 1), in spans of the labels from their centre
    sites: Tensor = None  # (n, 1): codes
    site_effects: Tensor = None  # the features of the random effects that the source's sites have
    site_factors: Tensor = None


class Labels(NamedTuple):
    """Each has N entries."""

    y: Tensor
    mask: Tensor  # 0 for a row that only pads a training batch
    sample_weight: Tensor  # of mean 1
    robust_residuals: Tensor  # (N, K): about each prior mean, over their median size
    features: Tensor  # (N, n_features), for outlier detection
    groups: Tensor = None  # codes


class TaskFeatures(NamedTuple):
    """What describes the task as a whole."""

    context: Tensor
    column_features: Tensor  # (C, n_features)
    column_mask: Tensor  # (C,): 0 for a column that only pads a training batch
    is_source_column: Tensor  # (C,): 1 for an output of the source model
    term_mask: Tensor  # 1 for each of TERMS that the task has
    component_mask: Tensor  # 1 for each of COMPONENTS that may have weight
    source_noise_std: Tensor  # its root mean square over the labelled rows
    site_effect_std: Tensor  # (2,): of the terms "site effects" and "site factors", as the source's sites have them
    source_quantiles: Tensor  # of the source's standardised residuals, at QUANTILE_Z_SCORES


class Hyperparameters(NamedTuple):
    """The kernel and the noise of each component, relative to its residual scale."""

    term_variances: Tensor  # (K, len(TERMS))
    slope_variances: Tensor  # (K, N_BASES C)
    site_slope_variances: Tensor  # (K, C)
    matern_precisions: Tensor  # (K, C): inverse squared length scales
    rbf_precisions: Tensor
    signal_coefficients: Tensor  # (K, N_ROW_FEATURES): of the log signal variance
    noise_coefficients: Tensor  # of the log noise variance


class PriorMeans(NamedTuple):
    """Each component's prior mean is ``Rows.predictions @ coefficients + offset``."""

    coefficients: Tensor  # (K, 2)
    offset: Tensor  # (K,)
    scale: Tensor  # (K,): the unit of its residuals
