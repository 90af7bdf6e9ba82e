"""The public entry to the ONNX conversion, which imports its libraries on first use."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._utils.arrays import Table


def to_onnx(pipeline: Pipeline, X: Table) -> Any:
    """Convert the result of `distill` to ONNX, and check it against the Pipeline with onnxruntime.

    It requires skl2onnx and onnxruntime, which the extra ``skda[onnx]`` installs.

    Parameters
    ----------
    pipeline : Pipeline
        A result of `distill`.
    X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        Rows to check the conversion on. Up to 5,000 are used.

    Returns
    -------
    onnx.ModelProto
        For a frame it has one input of shape (n_rows, 1) per column, in order and under the column's name: float64
        for numbers, and strings for categories. For an array of numbers it has one float64 input "X". Its output has
        shape (n_rows, n_outputs).

    Raises
    ------
    ValueError
        If onnxruntime does not reproduce the predictions of ``pipeline`` on ``X``.

    Examples
    --------
    >>> from skda import PooledRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.export import distill, to_onnx
    >>> X, y, _, _ = make_shift(100)
    >>> model = to_onnx(distill(PooledRegressor().fit(X, y), X), X)  # doctest: +SKIP
    """
    from ._onnx import convert_pipeline

    return convert_pipeline(pipeline, X)
