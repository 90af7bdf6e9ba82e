"""The kernels and the posterior that all Gaussian-process estimators of this package use."""

from .._persistence.legacy_classes import make_legacy_getattr
from ._kernels import EmbeddingKernel, NeuralKernel, TangentKernel
from ._posterior import Posterior

__all__ = ["EmbeddingKernel", "NeuralKernel", "Posterior", "TangentKernel"]
__getattr__ = make_legacy_getattr(__name__)
