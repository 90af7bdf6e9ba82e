"""The base class of every estimator, and the components that fitted models contain."""

from .._data.encoding import OneHotTableEncoder
from .._data.scaling import Standardizer
from .._data.sentinels import SentinelDetector
from .._data.whitening import Whitener
from .._persistence.legacy_classes import make_legacy_getattr
from .._utils.public import create_uninitialized
from ._estimator import TransferRegressor
from ._ridge import AutoRidge

__all__ = ["AutoRidge", "OneHotTableEncoder", "SentinelDetector", "Standardizer", "TransferRegressor", "Whitener"]
__getattr__ = make_legacy_getattr(__name__)
blank = create_uninitialized  # the name under which pickles call this function
