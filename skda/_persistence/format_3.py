"""Migrate an estimator's state from format 3 to format 4, which renames stored keys and operations.

Each table maps the keys of one format 3 record that changed to their format 4 keys.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .._utils.serialization import CLASS_PATH_KEY
from .graph import SerializedGraph
from .legacy_classes import ENSEMBLE_CLASS_PATHS

type Migration = Callable[[Any], Any]

# Any other private attribute has its name without the underscore as its key.
ATTRIBUTE_KEYS = {
    "_anchors": "target_support",
    "_axes": "target_axes",
    "_codes": "sentinel_detector",
    "_column_labels": "column_names",
    "_direction": "fold_projection",
    "_factor": "basis_factor",
    "_features": "feature_scaler",
    "_flat": "y_is_1d",
    "_gain": "weight_scale",
    "_kernel": "kernel_features",
    "_labels": "label_scaler",
    "_matrix": "transport_matrix",
    "_mean": "label_mean",
    "_n_seen_labels": "n_label_inputs",
    "_of_source": "source_scaler",
    "_of_target": "target_scaler",
    "_offset": "intercept",
    "_potential": "dual_potential",
    "_scales": "input_scales",
    "_sites": "cell_centres",
    "_slope": "platt_slope",
    "_slopes": "coefficients",
    "_source": "source_scaler",
    "_sparse": "is_sparse",
    "_table": "domain_parameters",
    "_target": "target_scaler",
    "_uniform_share": "uniform_fraction",
}
ENSEMBLE_ATTRIBUTE_KEYS = {"_source": "source_model", "_model": "target_model", "_site": "site_column"}
OPERATION_NAMES = {
    "as_source_table": "to_source_table",
    "column": "expand_dims",
    "dot": "dot_kernel",
    "dot_within_site": "within_site_dot_kernel",
    "equal_codes": "overlap_kernel",
    "fill": "fill_nan",
    "impute": "impute_gaussian",
    "join": "column_stack",
    "laplace": "laplace_kernel",
    "leaves": "apply_trees",
    "level_numbers": "encode_categories",
    "look_up": "take_rows",
    "matern": "matern_kernel",
    "neural": "nngp_kernel",
    "neural_variance": "nngp_diagonal",
    "pick": "take_columns",
    "predict_with": "predict_with_estimator",
    "rbf": "rbf_kernel",
    "row_squares": "sum_row_squares",
    "row_sums": "sum_rows",
    "site_numbers": "encode_sites",
    "squash": "asinh_transform",
    "tree_means": "average_trees",
    "walk": "brownian_kernel",
    "without_first": "drop_first_column",
}
INPUT_NAMES = {
    "given": "raw_values",
    "numbers": "numeric_values",
    "filled": "imputed_values",
    "levels": "categories",
    "own": "target_only_values",
    "times": "timestamps",
    "steps": "perturbation_signs",
}
OUTPUT_NAMES = {  # the first word of the name; an output index may follow
    "relevant": "relevance_scaled_features",
    "leaves": "leaf_indices",
    "votes": "tree_predictions",
    "deviation": "std",
    "source": "source_mean",
    "noise": "noise_variance",
}
NNGP_CONSTANTS = [2, 2**0.5, 1.0]  # depth, weight_std and bias_std, which format 3 did not store
SCHEMAS_ARGUMENT = 4  # of as_source_table


def migrate_state(
    state: dict[str, Any], class_path: str, stored_keys: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the attributes that format 4 stores by name, and those that it stores by key.

    `stored_keys` are the keys that the class at `class_path` declares. Other private attributes belong to scikit-learn
    or to a user's subclass, and keep their names.
    """
    is_ensemble = class_path in ENSEMBLE_CLASS_PATHS
    attribute_keys = ATTRIBUTE_KEYS | ENSEMBLE_ATTRIBUTE_KEYS if is_ensemble else ATTRIBUTE_KEYS
    by_name, by_key = {}, {}
    for name, value in state.items():
        key = attribute_keys.get(name, name[1:])
        if name.startswith("_") and key in stored_keys:
            by_key[key] = FIELD_MIGRATIONS[key](value) if value is not None and key in FIELD_MIGRATIONS else value
        else:
            by_name[name] = value
    return by_name, by_key


def _rename_keys(keys: dict[str, str | tuple[str, Migration]], record: Any) -> Any:
    """Return a copy of `record`, a dict, a list of dicts or None, with its keys renamed.

    `keys` maps an old key to the new one, or to the new one and a function that migrates the value. Pickles share
    records between estimators, so `record` is not modified.
    """
    if record is None:
        return None
    if isinstance(record, list):
        return [_rename_keys(keys, item) for item in record]
    renamed = {}
    for key, value in record.items():
        match keys.get(key, key):
            case new_key, migrate_value:
                renamed[new_key] = migrate_value(value)
            case new_key:
                renamed[new_key] = value
    return renamed


def _make_migration(**keys: str | tuple[str, Migration]) -> Migration:
    """Return the function that applies `_rename_keys` with these `keys`."""
    return partial(_rename_keys, keys)


def _make_object_migration(class_path: str, migrate_fields: Migration) -> Migration:
    """Return the function that migrates a serialized object to the class at `class_path`."""
    return lambda serialized: {CLASS_PATH_KEY: class_path, "state": migrate_fields(serialized["state"])}


def _migrate_graph(graph: SerializedGraph) -> SerializedGraph:
    """Rename the inputs, operations and outputs, and pass the NNGP kernel its constants as arguments."""
    constants, first_constant = graph["constants"] + NNGP_CONSTANTS, len(graph["inputs"])
    first_step = first_constant + len(graph["constants"])

    def shift_slot(slot: int) -> int:
        return slot + len(NNGP_CONSTANTS) if slot >= first_step else slot

    steps = []
    for operation, slots in graph["steps"]:
        new_slots = list(map(shift_slot, slots))
        if operation in ("neural", "neural_variance"):
            new_slots += range(first_step, first_step + len(NNGP_CONSTANTS))
        elif operation == "as_source_table":
            index = slots[SCHEMAS_ARGUMENT] - first_constant
            constants[index] = migrate_schema(graph["constants"][index])
        steps.append((OPERATION_NAMES.get(operation, operation), new_slots))
    outputs = {}
    for name, slot in graph["outputs"].items():
        first_word, separator, output_index = name.partition(" ")
        outputs[OUTPUT_NAMES.get(first_word, first_word) + separator + output_index] = shift_slot(slot)
    inputs = [INPUT_NAMES.get(name, name) for name in graph["inputs"]]
    return {"inputs": inputs, "constants": constants, "steps": steps, "outputs": outputs}


migrate_schema = _make_migration(
    numeric="numeric_indices",
    dates="date_indices",
    categorical="categorical_indices",
    is_named="has_names",
    types="value_types",
    zones="time_zones",
    levels="category_maps",
    durations_as_stored="uses_native_duration_unit",
)
_migrate_sentinel_detector = _make_migration(
    below="lower_fence",
    above="upper_fence",
    found="detected",
    spellings="known_sentinels",
    huge="magnitude_threshold",
)
_migrate_encoder = _make_migration(
    levels="categories", fill="fill_values", flagged="missing_indicator_columns", schema=("schema", migrate_schema)
)
_migrate_novelty_detector = _make_migration(
    mahalanobis="mahalanobis_threshold", nearest="neighbor_threshold", sketches="target_sketches"
)
_migrate_site_model = _make_migration(
    basis=("basis", _make_migration(centre="label_mean", spread="label_std")),
    prior=("prior", _make_migration(sizes="effect_std", directions="factor_loadings", noise="noise_variance")),
    effects=("effects", _make_migration(names="site_names", doubt="posterior_variance_fraction")),
    loudness="relative_noise_std",
)
_migrate_label_model = _make_migration(
    low="lower_bound",
    high="upper_bound",
    power="noise_power",
    floor="noise_floor",
    size="residual_std",
    mean="label_mean",
    deviation="label_std",
    explained="r2",
)
_migrate_source_output = _make_migration(
    weights="learner_weights",
    shape=("label_model", _migrate_label_model),
    noise=("noise_model", _make_migration(slopes="coefficients", low="min_scale", high="max_scale")),
    low="label_min",
    high="label_max",
    scores="standardized_residuals",
    sites=("site_models", _migrate_site_model),
)
_migrate_column_stats = _make_migration(
    deviation="std",
    is_measured="is_continuous",
    n_rows="non_missing_count",
    least="minimum",
    lean="relative_median_position",
    rise="median_excess_over_min",
    n_above="above_min_count",
)
_migrate_source_model = _make_migration(
    schema=("schema", migrate_schema),
    codes=("sentinel_detector", _migrate_sentinel_detector),
    stats=("column_stats", _migrate_column_stats),
    imputer=("imputer", _make_migration(noise="noise_variance")),
    flagged="missing_indicator_columns",
    known_levels="known_categories",
    donors="donor_categories",
    span="time_span",
    features="feature_scaler",
    program=("graph", _migrate_graph),
    tree_size="mean_tree_nodes",
    memory=(
        "duplicate_index",
        _make_migration(held_out="oof_predictions", weight="sample_weight", labels="label_codes"),
    ),
    novelty=("novelty_detector", _migrate_novelty_detector),
    outputs=("outputs", _migrate_source_output),
    stray="outlier_indices",
    stray_labels="outlier_labels",
)
_migrate_column_map = _make_migration(
    schema=("schema", migrate_schema),
    codes=("sentinel_detector", _migrate_sentinel_detector),
    places="numeric_indices",
    categories="categorical_indices",
    own="target_only_indices",
    own_mean="target_only_mean",
    own_scale="target_only_scale",
    site="site_column",
    encoder=("encoder", _migrate_encoder),
)
_migrate_interval_scale = _make_migration(
    degrees="degrees_of_freedom",
    size="student_scale",
    errors="sorted_residuals",
    say="empirical_quantile_weight",
    reach="max_empirical_coverage",
    least="min_tail_factor",
)
_migrate_target_model = _make_migration(
    columns=("column_map", _migrate_column_map),
    program=("graph", _migrate_graph),
    scales=("interval_scales", _migrate_interval_scale),
    low="lower_bound",
    high="upper_bound",
    fillings=(
        "perturbations",
        _make_migration(steps="perturbation_signs", donors="donor_categories", known_levels="known_categories"),
    ),
)

# By the format 4 key of an estimator's attribute, for those whose values change.
FIELD_MIGRATIONS: dict[str, Migration] = {
    "sentinel_detector": _make_object_migration("skda.base.SentinelDetector", _migrate_sentinel_detector),
    "encoder": _make_object_migration("skda.base.OneHotTableEncoder", _migrate_encoder),
    "source_model": _migrate_source_model,
    "target_model": _migrate_target_model,
    "source_data": _make_migration(
        cells=("parsed_table", _make_migration(numbers="numeric_values", levels="categories", times="timestamps")),
        weight="sample_weight",
        domain="domain_codes",
        names="source_names",
    ),
    "calibration": _make_migration(
        gain="scale", zero="offset", mean="target_mean", centre="source_mean", probes="pattern_filters"
    ),
    "reference": _make_migration(
        n_readings="non_missing_count",
        levels="categories",
        n_single="singleton_count",
        novelty=("novelty_detector", _migrate_novelty_detector),
    ),
}
