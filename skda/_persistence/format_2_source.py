"""Migrate the source stage of format 2, and its transforms of target rows, to format 3 graphs."""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._numerics.linalg import compute_cholesky, invert_factor
from .._numerics.resampling import make_stride_slice
from .._numerics.trees import pack_booster
from .._utils.serialization import get_stored_values
from .format_2_tables import migrate_schema, migrate_sentinel_detector
from .format_3_builder import INPUTS, Step
from .graph import serialize_graph

SECONDS_PER_YEAR = 365.25 * 86_400


def cache_on_record[T](function: Callable[..., T]) -> Callable[..., T]:
    """Store the result of `function` on its first argument, so that records shared in a pickle stay shared."""

    @wraps(function)
    def get_result(record: Any, *arguments: Any) -> T:
        if function.__name__ not in vars(record):
            vars(record)[function.__name__] = function(record, *arguments)
        return vars(record)[function.__name__]

    return get_result


def get_attributes(record: Any, names: str) -> dict[str, Any]:
    """Return the attributes of `record` that the space-separated `names` list."""
    return {name: getattr(record, name) for name in names.split()}


def migrate_calibration(calibration: Any) -> dict[str, Any]:
    """Return the fields of a column calibration. Those for transfer standards are None without standards."""
    optional_fields = {key: vars(calibration).get(key) for key in ("centre", "probes", "patterns")}
    return get_attributes(calibration, "gain zero mean") | optional_fields


@cache_on_record
def migrate_source_model(source: Any) -> dict[str, Any]:
    """Return the format 3 source model. Its novelty thresholds are 0, and ``adapt`` raises them."""
    encoder, forest = source.encoder, source.committee and source.committee.members[2].model
    encoded = _build_encoding(encoder, INPUTS["numbers"], INPUTS["filled"])
    outputs = _build_source_outputs(source, encoded, INPUTS["table"])
    outputs.pop("explained", None)
    time_spans = (dates.last - dates.first for dates in encoder.calendars if dates.last > dates.first)
    return get_attributes(source, "donors estimator stray stray_labels") | {
        "schema": migrate_schema(source.schema),
        "codes": migrate_sentinel_detector(source.codes),
        "stats": get_attributes(source.profile, "mean deviation is_measured n_rows least lean rise n_above"),
        "imputer": get_attributes(encoder.filler, "mean scale loadings noise"),
        "flagged": encoder.flagged,
        "known_levels": [category.levels for category in encoder.categories],
        "span": next(time_spans, SECONDS_PER_YEAR),
        "features": get_stored_values(source.features),
        "program": serialize_graph(outputs),
        "tree_size": len(forest.value) / len(forest.roots) if forest else 0.0,
        "novelty": {"mahalanobis": 0.0, "nearest": 0.0, "sketches": np.zeros((0, 0))},
        "memory": _migrate_duplicate_index(source.memory, len(source.features.columns)),
        "outputs": [_migrate_source_output(blend, source.scores[:, blend.output]) for blend in source.blends],
    }


def _migrate_source_output(blend: Any, standardized_residuals: Any) -> dict[str, Any]:
    """Return the record of one output, without site effects and with noise that is independent of the features."""
    return get_attributes(blend.reach, "low high linearity") | {
        "weights": blend.weights,
        "sites": [],
        "noise": {"slopes": np.zeros(0)},
        "scores": standardized_residuals,
        "shape": get_attributes(blend.shape, "low high power floor size mean deviation explained"),
    }


def _migrate_duplicate_index(index: Any, n_features: int) -> dict[str, Any]:
    """Return the index with unit weights and equal labels. A user's estimator had none, and gets a placeholder."""
    if index:
        data = get_attributes(index, "projection sketches held_out")
    else:
        sketches = np.array([[0.0], [1.0]])
        data = {"projection": np.zeros((n_features, 1)), "sketches": sketches, "held_out": np.zeros((0, 1, 1))}
    n_paired = len(data["sketches"][make_stride_slice(len(data["sketches"]), 300)])
    return data | {"weight": np.ones(n_paired), "labels": np.zeros(n_paired, int)}


@cache_on_record
def migrate_transform(transform: Any) -> SimpleNamespace:
    """Return the steps for target rows under one calibration: `source_outputs`, `table`, `features` and `times`."""
    source, encoded, table, times = transform.source, INPUTS["numbers"], INPUTS["table"], None
    if transform.intake.kind != "EncodedIntake":
        imputer, indicator_columns = transform.encoder.filler, transform.encoder.flagged
        calibrated = _build_calibration(migrate_calibration(transform.reading))
        parameters = get_attributes(imputer, "mean scale loadings noise").values()
        imputed = Step("impute", calibrated, INPUTS["steps"], *parameters)
        schemas = [migrate_schema(transform.intake.schema), migrate_schema(source.schema)]
        nan_columns = indicator_columns if source.committee else np.arange(len(imputer.mean))
        table = Step(
            "as_source_table", table, INPUTS["given"], imputed, INPUTS["steps"], schemas, nan_columns, indicator_columns
        )
        encoded = _build_encoding(transform.encoder, calibrated, imputed)
        times = Step("fill", INPUTS["times"], transform.last_time)
    return SimpleNamespace(
        source_outputs=_build_source_outputs(source, encoded, table),
        table=table,
        features=_build_standardization(encoded, transform.features),
        times=times,
    )


def _build_calibration(calibration: dict[str, Any]) -> Step:
    """Return the numeric input mapped to the source's units."""
    X = INPUTS["numbers"]
    if ((calibration["gain"] != 1) | (calibration["zero"] != 0)).any():
        X = (X - calibration["zero"]) / calibration["gain"]
    if calibration["probes"] is None:
        return X
    return (
        X - Step("dot", Step("fill", X - calibration["centre"], 0.0), calibration["probes"]) @ calibration["patterns"]
    )


def _build_standardization(X: Step, scaler: Any) -> Step:
    """Return `X` transformed by a `Standardizer` or a `Whitener`."""
    fields = get_stored_values(scaler)
    Z = Step("rescale", X, fields["columns"], fields["mean"], scaler.inverse_scale)
    return Z - (Z @ fields["axes"] * fields["damping"]) @ fields["axes"].T if "axes" in fields else Z


def _build_encoding(encoder: Any, numeric_values: Step, imputed_values: Step) -> Step:
    """Return the encoded rows: numbers, missing indicators, date cycles and categories."""
    transformed = Step("squash", imputed_values, encoder.squash.columns, encoder.squash.anchor, encoder.squash.width)
    non_date_columns = np.delete(np.arange(len(encoder.filler.mean)), [dates.column for dates in encoder.calendars])
    blocks = [Step("pick", transformed, non_date_columns), np.isnan(Step("pick", numeric_values, encoder.flagged))]
    for dates in encoder.calendars:
        seconds, periods = Step("pick", imputed_values, dates.column), np.array(dates.periods)
        angles = 2 * np.pi * (Step("column", seconds) % periods / periods)
        blocks += [Step("clip", seconds, dates.first, dates.last), np.sin(angles), np.cos(angles)]
    for index, category in enumerate(encoder.categories):
        codes = Step("level_numbers", Step("pick", INPUTS["levels"], index), category.levels)
        blocks.append(Step("look_up", category.rows, codes))
    return Step("join", *blocks)


def _build_source_outputs(source: Any, encoded: Step, table: Step) -> dict[str, Step]:
    """Return the outputs of the source graph, for the built-in ensemble or the user's estimator."""
    if source.committee:
        return {"encoded": encoded} | build_ensemble_outputs(source.committee, encoded)
    return {"encoded": encoded, "predictions": Step("stack", Step("predict_with", source.estimator, table))}


def build_ensemble_outputs(ensemble: Any, X: Step) -> dict[str, Step]:
    """Return the format 3 graph nodes, by name, that evaluate the format 2 `ensemble` on the encoded rows `X`.

    "predictions" stacks the members' predictions. A Gaussian process member adds the intermediate nodes "relevant"
    and "explained", and a forest adds "leaves" and "votes".
    """
    Z, predictions, outputs = _build_standardization(X, ensemble.features), [], {}
    for member in ensemble.members:
        model = member.model
        if model.kind == "Process":
            outputs["relevant"] = _build_standardization(X, model.features) * model.scales
            support, coefficients, whitener = _migrate_gaussian_process(model)
            cross = Step("neural", outputs["relevant"], support)
            predicted, outputs["explained"] = cross @ coefficients, Step("pick", cross, model.doubted) @ whitener
        elif model.kind == "Forest":
            outputs["leaves"] = Step("leaves", Z, get_attributes(model, "roots feature threshold to_right"))
            outputs["votes"] = Step("look_up", model.value, outputs["leaves"])
            predicted = Step("tree_means", outputs["votes"])
        elif model.kind == "Line":
            predicted = Z @ model.coefficients
        else:
            predicted = Step("join", *(_build_booster(Z, booster) for booster in model.boosters))
        transformed = member.labels.inverse_transform(predicted)
        labels = [_invert_box_cox(Step("pick", transformed, k), box_cox) for k, box_cox in enumerate(member.warps)]
        predictions.append(Step("join", *labels) * member.smear)
    return {"predictions": Step("stack", *predictions)} | outputs


def _build_booster(Z: Step, booster: Any) -> Step:
    """Return the predictions of a histogram gradient boosting model."""
    splits, values, intercept = pack_booster(booster)
    return Step("row_sums", Step("look_up", values, Step("leaves", Z, splits))) + intercept


def _invert_box_cox(values: Step, box_cox: Any) -> Step:
    """Return the labels whose Box-Cox transforms are `values`."""
    return values if box_cox.power == 1 else Step("inverse_box_cox", values, box_cox.power, box_cox.shift, box_cox.top)


@cache_on_record
def _migrate_gaussian_process(model: Any) -> tuple[Any, Any, Any]:
    """Return the support, coefficients and whitener, with the amplitude moved out of the support's last column."""
    whitener = vars(model).get("whitener")
    if whitener is None:
        whitener = invert_factor(compute_cholesky(model.kernel(model.support[model.doubted]), model.noise))
    return model.support[:, :-1].copy(), model.amplitude**2 * model.coefficients, model.amplitude * whitener.T
