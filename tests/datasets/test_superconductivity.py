"""Tests of fetch_superconductivity, with the download mocked."""

from sklearn.utils import Bunch

from skda.datasets import _superconductivity, fetch_superconductivity


def test_fetch_superconductivity_requests_openml_id_and_names_domains(correlated_table, monkeypatch):
    X, y = correlated_table

    def fetch_fake_dataset(data_id, target_column, **_):
        assert (data_id, target_column) == (44964, "critical_temp")
        return Bunch(data=X.to_numpy(), target=y, feature_names=list(X))

    monkeypatch.setattr(_superconductivity, "fetch_openml", fetch_fake_dataset)
    result = fetch_superconductivity()
    assert (result.feature, result.feature_names, result.data.shape) == ("moderate", ["strong", "none"], (2000, 2))
    assert result.domain[X["moderate"].argmin()] == "low"
