"""Migrate a fitted two-stage estimator from format 2, a graph of objects, to format 3, which is builtin containers."""

import re
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._utils.serialization import from_dict
from . import format_3
from .format_1_ensemble import make_record
from .format_2_corrections import migrate_correction, migrate_prior_mean
from .format_2_source import (
    build_ensemble_outputs,
    cache_on_record,
    get_attributes,
    migrate_calibration,
    migrate_source_model,
    migrate_transform,
)
from .format_2_tables import migrate_encoder, migrate_schema, migrate_sentinel_detector
from .format_3_builder import LinearCombination, Step, add_term, build_linear_combination
from .graph import serialize_graph

N_PERTURBATIONS = 8
FINDING_KINDS = {  # by a phrase of the report's line
    " rescaled": "units",
    "a gap code": "gap code",
    "were ignored": "gap code",
    "were merged": "replicates",
    "swapped back": "wrong label",
    "were distrusted": "wrong label",
}
EXPECTED_ERROR = re.compile(r"(?:Output (\d+): )?Expect a root mean squared error of about (\S+), as")


def migrate_fitted_ensemble(state: dict[str, Any]) -> dict[str, Any]:
    """Return the format 3 state. It has no reference distribution, so ``check`` needs a new ``adapt``."""
    state = dict(state)
    target, source, source_data = state.pop("_site"), state["_source"], state.pop("_kept", None)
    can_adapt = source.profile is not None
    state["_model"] = _migrate_target_model(target)
    state["_report"] = _migrate_report(state.pop("_lines"), len(target.stacks))
    state["_is_calibrated"] = state.pop("_has_labels") | state.pop("_has_standards")
    state["_source"] = migrate_source_model(source) if can_adapt else None
    state["_calibration"] = migrate_calibration(target.lens.reading) if can_adapt else None
    state["_reference"] = state["_site"] = None
    state["_source_data"] = source_data and _migrate_source_data(source_data, source.schema)
    return state


def _migrate_report(lines: list[str], n_outputs: int) -> dict[str, Any]:
    """Return the report's fields, parsed from the text `lines` that are all that format 2 stored."""
    findings, errors = [], np.full((3, n_outputs), np.nan)
    for line in lines:
        kind = next((kind for phrase, kind in FINDING_KINDS.items() if phrase in line), "note")
        findings.append({"kind": kind, "text": line, "columns": [], "rows": []})
        if match := EXPECTED_ERROR.match(line):
            errors[0, int(match[1] or 0)] = float(match[2].replace(",", ""))
    return {"findings": findings, "errors": errors, "sites": {}}


@cache_on_record
def _migrate_source_data(data: Any, schema: Any) -> dict[str, Any]:
    """Return the retained source rows, with their parsed values added."""
    table = from_dict(Schema, format_3.migrate_schema(migrate_schema(schema))).parse_table(data.X)
    return get_attributes(data, "X y weight domain names") | {
        "cells": {"numbers": table.numeric_values, "levels": table.categories, "times": table.timestamps},
        "sites": np.full(len(data.y), ""),
    }


def _migrate_target_model(target: Any) -> dict[str, Any]:
    """Return the column map, the prediction graph and the interval parameters of all outputs."""
    column_map, stacks = _migrate_column_map(target.lens.intake), target.stacks
    low, high = np.array([(stack.low, stack.high) for stack in stacks]).T
    stds, posterior_outputs = [], {}
    for output, stack in enumerate(stacks):
        primary = stack.guide
        if primary.kind == "Corrected":
            posterior = migrate_correction(primary)
            std, covariance = posterior.build_std_and_covariance()
            posterior_outputs[f"noise {output}"] = posterior.noise_variance * np.square(posterior.noise_scale)
            posterior_outputs[f"covariance {output}"] = covariance
        else:
            noise_scale = migrate_prior_mean(primary.blend, primary.lens).noise_scale
            std = np.hypot(primary.blend.factor * (primary.blend.shape.size * noise_scale + 1e-300), primary.added)
        stds.append(std)
    outputs = {
        "features": migrate_transform(target.lens).features,
        "mean": Step("clip", Step("join", *map(_build_stacked_mean, stacks)), low, high),
        "deviation": Step("join", *stds),
    }
    return {
        "columns": column_map,
        "program": serialize_graph(outputs | posterior_outputs),
        "scales": [_fit_interval_scale(stack.scores, stack.trust) for stack in stacks],
        "low": low,
        "high": high,
        "fillings": _make_perturbations(target, column_map),
    }


def _migrate_column_map(intake: Any) -> dict[str, Any]:
    """Return the column map. A model from format 1 has only a one-hot encoder, and its other fields are empty."""
    encoder = None
    if intake.kind == "EncodedIntake":
        encoder, no_values, no_indices = migrate_encoder(intake.encoder), np.zeros(0), np.zeros(0, int)
        intake = make_record(
            schema=make_record(names=[], numeric=[], dates=[], categorical=[], is_named=False),
            codes=make_record(low=no_values, high=no_values, found=[]),
            **dict.fromkeys(["places", "categories", "own"], no_indices),
            **dict.fromkeys(["own_mean", "own_scale"], no_values),
        )
    return get_attributes(intake, "places categories own own_mean own_scale") | {
        "schema": migrate_schema(intake.schema),
        "codes": migrate_sentinel_detector(intake.codes),
        "site": None,
        "encoder": encoder,
    }


def _make_perturbations(target: Any, column_map: dict[str, Any]) -> dict[str, Any]:
    """Return the imputation perturbations that format 2 drew on each call of ``predict_interval``."""
    signs = np.random.default_rng(0).choice([-1, 1], (N_PERTURBATIONS // 2, len(target.usual_gaps)))
    donors = np.zeros((1, 0), str) if column_map["encoder"] else target.lens.source.donors
    donors = donors[np.arange(N_PERTURBATIONS) * len(donors) // N_PERTURBATIONS]
    return {
        "steps": np.vstack([signs, -signs]) * ~target.usual_gaps,
        "donors": np.pad(donors, [(0, 0), (0, len(column_map["categories"]) - donors.shape[1])]),
        "known_levels": target.known_levels,
    }


def _build_stacked_mean(stack: Any) -> Step:
    """Return the weighted sum of the candidates' predictions for one output."""
    mean: LinearCombination = {}
    for candidate, weight in zip(stack.candidates, stack.weights):
        steps = migrate_transform(candidate.lens)
        if candidate.kind == "Given":
            predictions = Step("predict_with", candidate.estimator, steps.table)
            add_term(mean, None, Step("pick", predictions, candidate.output), weight)
        elif candidate.kind == "Separate":
            predictions = build_ensemble_outputs(candidate.committee, steps.source_outputs["encoded"])["predictions"]
            member_weights = candidate.committee.weights[:, candidate.output]
            add_term(mean, None, Step("pick", predictions, candidate.output), weight * member_weights)
        else:
            blend = candidate.correction.blend if candidate.kind == "Corrected" else candidate.blend
            add_term(mean, None, migrate_prior_mean(blend, candidate.lens).mean, weight * blend.factor)
        if candidate.kind == "Corrected":
            migrate_correction(candidate).add_mean(mean, weight)
    return build_linear_combination(mean)


def _fit_interval_scale(residuals: Any, weights: Any) -> dict[str, Any]:
    """Return the interval parameters that format 2 computed from standardised `residuals` and their `weights`."""
    n, degrees_of_freedom = len(residuals), weights.sum() + 2
    sorted_residuals = np.sort(abs(residuals[weights >= weights.max() / 2] if n < 50 else residuals))
    return {
        "degrees": degrees_of_freedom,
        "size": np.sqrt((weights @ residuals**2 + 2) / degrees_of_freedom),
        "errors": sorted_residuals,
        "say": n**2 / (n**2 + 50**2),
        "reach": n / (n + 1),
        "least": sorted_residuals[-1] if n >= 50 else 0.0,
    }
