"""Migrate an estimator's state from format 2 to format 3."""

from typing import Any

from .._utils.public import LegacyState
from .._utils.serialization import CLASS_PATH_KEY
from .format_2_ensemble import migrate_fitted_ensemble
from .format_2_tables import migrate_encoder, migrate_sentinel_detector
from .legacy_classes import ENSEMBLE_CLASS_PATHS


def migrate_state(state: dict[str, Any], class_path: str) -> dict[str, Any]:
    """Return the format 3 state of the estimator whose class has the public path `class_path`."""
    state = dict(state)
    if isinstance(detector := state.get("_codes"), LegacyState):
        state["_codes"] = {CLASS_PATH_KEY: "skda.base.GapCodes", "state": migrate_sentinel_detector(detector)}
    if isinstance(encoder := state.get("_encoder"), LegacyState):
        state["_encoder"] = {CLASS_PATH_KEY: "skda.base.TableEncoder", "state": migrate_encoder(encoder)}
    if class_path not in ENSEMBLE_CLASS_PATHS:
        return state
    state["domain_column"] = None
    return migrate_fitted_ensemble(state) if "n_outputs_" in state else state
