"""Migrate an estimator's state from format 1 to format 2."""

from typing import Any

import numpy as np

from .._utils.serialization import CLASS_PATH_KEY, FORMAT_KEY, get_stored_values
from .format_1_ensemble import migrate_fitted_ensemble
from .legacy_classes import ENSEMBLE_CLASS_PATHS

# The attributes that format 2 added, with the values that reproduce the behaviour of format 1.
UNCALIBRATED = {"calibrate": False}
NO_WEIGHT_DECAY = {"weight_decay": 0.0}
ADDED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "skda.ATGPRegressor": UNCALIBRATED,
    "skda.AutoTransferRegressor": {"label_range": "auto"},
    "skda.CORALRegressor": {"min_outside_share": 0.0},
    "skda.DANNRegressor": NO_WEIGHT_DECAY,
    "skda.DINORegressor": UNCALIBRATED | NO_WEIGHT_DECAY | {"added_terms": True},
    "skda.FeatureAugmentationRegressor": UNCALIBRATED,
    "skda.FineTuningRegressor": UNCALIBRATED | NO_WEIGHT_DECAY,
    "skda.GDMRegressor": {"shrink_to": "dm", "min_effective_share": 0.0},
    "skda.KMMRegressor": {"_residual_cost": 0.0},
    "skda.NetworkRegressor": UNCALIBRATED | NO_WEIGHT_DECAY,
    "skda.ResidualTransferRegressor": {"label_range": "auto"},
    "skda.TLNTKRegressor": UNCALIBRATED | NO_WEIGHT_DECAY,
    "skda.WANNRegressor": UNCALIBRATED | NO_WEIGHT_DECAY | {"adversarial_weight": 1.0},
}
DINO_COMMON_PARAMETERS = ("random_state", "depth", "n_components", "calibrate")
DINO_TRAIN_DEFAULTS = {
    "hidden_layer_sizes": (96, 64),
    "model": None,
    "dropout": 0.1,
    "max_norm": 2.0,
    "weight_decay": 0.3,
    "max_iter": None,
    "batch_size": None,
    "learning_rate": 0.003,
    "anneal": True,
    "early_stopping": False,
    "standardize": True,
    "whiten": True,
    "verbose": False,
    "target_weight": 0.1,
    "mmd_weight": 3e-5,
}


def migrate_state(state: dict[str, Any], class_path: str) -> dict[str, Any]:
    """Return the format 2 state of the estimator whose class has the public path `class_path`."""
    state = state | ADDED_ATTRIBUTES.get(class_path, {})
    if class_path == "skda.DINORegressor":
        return _migrate_dino(state)
    if class_path == "skda.KMMRegressor" and "_coefficients" in state:
        # Format 1 stored coefficients of the kernel values, and format 2 those of the Nyström features.
        whitener = get_stored_values(state["_kernel"])["whitener"]
        state["_slopes"] = np.linalg.solve(whitener, state.pop("_coefficients"))
    if class_path in ENSEMBLE_CLASS_PATHS and "n_outputs_" in state:
        return migrate_fitted_ensemble(state)
    return state


def _migrate_dino(state: dict[str, Any]) -> dict[str, Any]:
    """Move the fitted attributes into a nested estimator for the algorithm, and give each domain its own axes."""
    if state["mode"] == "init":  # format 2 rejects parameters of the other mode that differ from their defaults
        state = state | DINO_TRAIN_DEFAULTS
    if "n_outputs_" not in state:
        return state
    if "basis_" in state:
        basis = get_stored_values(state["basis_"])
        n_domains = basis["domain"].max() + 1
        basis |= {key: np.array([basis[key]] * n_domains) for key in ("centre", "axes")}
        state["basis_"] = {CLASS_PATH_KEY: "skda.dino.DomainBasis", "state": basis}
    is_network = "loss_curve_" in state
    parameter_names = [*DINO_COMMON_PARAMETERS, *(DINO_TRAIN_DEFAULTS if is_network else ["added_terms"])]
    algorithm = {name: value for name, value in state.items() if name in parameter_names or "_" in (name[0], name[-1])}
    class_path = "skda.dino.DINONetwork" if is_network else "skda.dino.DINOProcess"
    return state | {
        "_algorithm": {CLASS_PATH_KEY: class_path, "state": algorithm | {FORMAT_KEY: 2}},
        "_posteriors": [] if is_network else state["_posteriors"],
    }
