"""Inspect the layers and the configuration of a Keras model."""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

PREPROCESSING_LAYER_TYPES = ("Rescaling", "Discretization", "IntegerLookup", "CategoryEncoding", "Hashing")


def iter_layers(layer: Any) -> Iterator[Any]:
    """Yield `layer` and then its nested layers, depth first."""
    yield layer
    for child in getattr(layer, "layers", []):
        yield from iter_layers(child)


def find_normalization_layers(model: Any) -> list[Any]:
    """Return the layers of `model`, such as Normalization, whose ``finalize_state`` turns weights into constants."""
    return [layer for layer in iter_layers(model) if layer.weights and hasattr(layer, "finalize_state")]


def find_weighted_layers(model: Any) -> list[Any]:
    """Return the leaf layers of `model` that have weights, in order."""
    return [layer for layer in iter_layers(model) if layer.weights and not hasattr(layer, "layers")]


def requires_raw_features(model: Any) -> bool:
    """Return whether `model` has an Embedding, or preprocesses its input before its first trainable layer."""
    leaves = [layer for layer in iter_layers(model) if not hasattr(layer, "layers")]
    leading_layers = list(takewhile(lambda layer: not layer.trainable_weights, leaves))
    has_adapted_normalization = any(
        layer in leading_layers and layer.get_weights()[0].any() for layer in find_normalization_layers(model)
    )
    has_embedding = any(type(layer).__name__ == "Embedding" for layer in leaves)
    has_preprocessing = any(type(layer).__name__ in PREPROCESSING_LAYER_TYPES for layer in leading_layers)
    return has_adapted_normalization or has_embedding or has_preprocessing


def get_output_activation(model: Any) -> str:
    """Return the name of the activation function of the last layer of `model`, or "linear" if it has none."""
    *_, last_layer = iter_layers(model)
    return "relu" if type(last_layer).__name__ == "ReLU" else str(last_layer.get_config().get("activation", "linear"))


def to_canonical_json(config: dict[str, Any]) -> str:
    """Return the model `config` as JSON with layers named by index, so that equal architectures give equal strings."""
    canonical_names: dict[str, str] = {}

    def rename_layer(name: Any) -> Any:
        return canonical_names.setdefault(name, f"layer_{len(canonical_names)}")

    def visit_node(node: Any, parent_key: str = "") -> Any:
        if isinstance(node, dict):
            ignored_keys = ("compile_config", "shared_object_id")
            node = {key: visit_node(value, key) for key, value in node.items() if key not in ignored_keys}
            if "inbound_nodes" in node:
                node["name"] = rename_layer(node["name"])
            if ("trainable" in node or "batch_shape" in node) and "name" in node:
                node["name"] = rename_layer(node["name"])
            return node
        if isinstance(node, list | tuple):
            has_layer_names = parent_key in ("keras_history", "input_layers", "output_layers")
            return [
                rename_layer(item) if has_layer_names and isinstance(item, str) else visit_node(item, parent_key)
                for item in node
            ]
        return node

    return json.dumps(visit_node(config))
