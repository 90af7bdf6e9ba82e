"""Convert a distilled Pipeline to ONNX, in float64. Importing this module requires skl2onnx and onnxruntime."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import onnxruntime
from skl2onnx import convert_sklearn
from skl2onnx.algebra.onnx_ops import OnnxCast, OnnxEqual, OnnxIsNaN, OnnxWhere
from skl2onnx.common.data_types import DoubleTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from .._compose.fitting import predict_2d
from .._data.columns import get_column, to_float_array, to_string_array
from .._data.scalar_parsing import to_canonical_string
from .._data.tables import get_column_names, is_frame, take_rows, to_dense
from .._data.validation import as_table, reorder_columns
from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table

OPSETS = {"": 21, "ai.onnx.ml": 3}
OUTPUT_NAME = "skda_prediction"
MAX_CHECKED_ROWS = 5000
TOLERANCE = 1e-4  # on any prediction, relative to the standard deviation of all


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of a SimpleImputer to `container`. ONNX's own Imputer operator lacks float64."""
    imputer, (X,), options = operator.raw_operator, operator.inputs, {"op_version": container.target_opset}
    marker = np.array(imputer.missing_values, float)
    is_missing = OnnxIsNaN(X, **options) if np.isnan(marker) else OnnxEqual(X, marker, **options)
    OnnxWhere(is_missing, imputer.statistics_, X, output_names=operator.outputs, **options).add_to(scope, container)


def _convert_one_hot_encoder(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of a OneHotEncoder of one column of strings to `container`, with float64 output."""
    (categories,), options = operator.raw_operator.categories_, {"op_version": container.target_opset}
    is_equal = OnnxEqual(operator.inputs[0], np.array(list(map(to_canonical_string, categories)), object), **options)
    OnnxCast(is_equal, to=onnx.TensorProto.DOUBLE, output_names=operator.outputs, **options).add_to(scope, container)


def _set_one_hot_shape(operator: Any) -> None:
    """Declare the output of `_convert_one_hot_encoder`."""
    operator.outputs[0].type = DoubleTensorType([None, len(operator.raw_operator.categories_[0])])


def _index_columns(pipeline: Pipeline, names: list) -> tuple[Pipeline, set[int]]:
    """Return a copy of `pipeline` that selects columns by their index in `names`, and the categorical indices."""
    pipeline, categorical = deepcopy(pipeline), set[int]()
    encoder, index_by_name = pipeline[0], {name: index for index, name in enumerate(names)}
    encoder.transformers_ = [
        (name, transformer, [index_by_name[key] if isinstance(key, str) else key for key in keys])
        for name, transformer, keys in encoder.transformers_
    ]
    for _, transformer, indices in encoder.transformers_:
        categorical.update(indices if isinstance(transformer, OneHotEncoder) else [])
    return pipeline, categorical


def _make_feed(X: Table, categorical: set[int]) -> dict[str, Array]:
    """Return `X` as the ONNX model takes it: one matrix for an array of numbers, and otherwise one input per column."""
    if not is_frame(X) and not categorical:
        return {"X": X.astype(float)}
    return {
        str(name): (to_string_array if index in categorical else to_float_array)(get_column(X, index))[:, None]
        for index, name in enumerate(get_column_names(X) or [f"x{index}" for index in range(X.shape[1])])
    }


def _rename_values(model: onnx.ModelProto, new_names: dict[str, str]) -> None:
    """Rename the inputs and outputs of `model` in place. skl2onnx itself accepts only identifiers as names."""
    for value in (*model.graph.input, *model.graph.output, *model.graph.initializer, *model.graph.value_info):
        value.name = new_names.get(value.name, f"skda/{value.name}")
    for node in model.graph.node:
        for names in node.input, node.output:
            names[:] = [new_names.get(name, f"skda/{name}") for name in names]


def convert_pipeline(pipeline: Pipeline, X: Table) -> onnx.ModelProto:
    """Implement `skda.export.to_onnx`."""
    if not isinstance(pipeline, Pipeline) or not isinstance(pipeline[0], ColumnTransformer):
        raise ValueError(
            f"pipeline must be a result of skda.export.distill; got {type(pipeline).__name__}. Call "
            "to_onnx(distill(model, X), X)."
        )
    X = as_table(X, "X", numeric=False)
    X = take_rows(X, make_stride_slice(X.shape[0], MAX_CHECKED_ROWS))
    X = X if is_frame(X) else to_dense(X)
    expected = predict_2d(pipeline, reorder_columns(X, list(getattr(pipeline, "feature_names_in_", [])), "X"))
    indexed, categorical = _index_columns(pipeline, get_column_names(X))
    feed = _make_feed(X, categorical)
    input_types = [
        (f"input{index}", (DoubleTensorType if values.dtype == float else StringTensorType)([None, values.shape[1]]))
        for index, values in enumerate(feed.values())
    ]
    model = convert_sklearn(
        indexed,
        initial_types=input_types,
        dtype=np.float64,
        target_opset=OPSETS,
        custom_conversion_functions={SimpleImputer: _convert_imputer, OneHotEncoder: _convert_one_hot_encoder},
        custom_shape_calculators={OneHotEncoder: _set_one_hot_shape},
    )
    _reshape_output(model, expected.shape[1])
    _rename_values(model, {name: key for (name, _), key in zip(input_types, feed)} | {OUTPUT_NAME: OUTPUT_NAME})
    (actual,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    if not (is_close := abs(actual - expected) <= TOLERANCE * expected.std(axis=0) + 1e-9 * abs(expected)).all():
        row = is_close.all(axis=1).argmin()
        raise ValueError(
            f"onnxruntime predicts {actual[row]} where pipeline predicts {expected[row]}. Check that the columns of X "
            "have the types that they had in distill, or deploy pipeline itself."
        )
    return model


def _reshape_output(model: onnx.ModelProto, n_outputs: int) -> None:
    """Give `model` one output of shape (n_rows, `n_outputs`). skl2onnx flattens several outputs into one column."""
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1, n_outputs], np.int64), "output_shape"))
    graph.node.append(onnx.helper.make_node("Reshape", [graph.output[0].name, "output_shape"], [OUTPUT_NAME]))
    graph.output[0].CopyFrom(
        onnx.helper.make_tensor_value_info(OUTPUT_NAME, onnx.TensorProto.DOUBLE, [None, n_outputs])
    )
