"""Load saved models, and distil models into pipelines that do not depend on skda and convert to ONNX."""

from ._distill import distill
from ._load import load
from ._to_onnx import to_onnx

__all__ = ["distill", "load", "to_onnx"]
