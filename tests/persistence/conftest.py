import pytest

from skda.export import load


@pytest.fixture
def load_bytes(tmp_path):
    """A function that writes a pickle to a file, and returns what `skda.export.load` reads from it."""

    def load_from_file(pickled):
        (tmp_path / "model").write_bytes(pickled)
        return load(tmp_path / "model")

    return load_from_file
