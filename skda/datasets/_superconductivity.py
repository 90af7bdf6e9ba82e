"""Fetch the Superconductivity data set."""

import numpy as np
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from ._split import split_by_quantile


def fetch_superconductivity(*, data_home: str | None = None) -> Bunch:
    """Download the Superconductivity data set from OpenML, and split it into the WANN paper's four domains.

    Parameters
    ----------
    data_home : str, default=None
        The directory in which scikit-learn caches the download.

    Returns
    -------
    Bunch
        ``data``, the 80 remaining features; ``target``, the critical temperature in kelvin; ``domain``, one of
        "low", "middle-low", "middle-high" and "high" per row; ``feature_names``; and ``feature``, the name
        of the feature that defines the domains.

    References
    ----------
    Hamidieh, "A Data-Driven Statistical Model for Predicting the Critical Temperature of a
    Superconductor", 2018. The data come from the SuperCon database of NIMS.
    """
    dataset = fetch_openml(
        data_id=44964, target_column="critical_temp", as_frame=False, parser="liac-arff", data_home=data_home
    )
    result = split_by_quantile(dataset.data, np.asarray(dataset.target, float))
    feature_names = list(dataset.feature_names)
    result.update(
        domain=np.array(["low", "middle-low", "middle-high", "high"])[result.domain],
        feature=feature_names.pop(result.feature),
        feature_names=feature_names,
    )
    return result
