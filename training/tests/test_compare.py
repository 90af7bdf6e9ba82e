import shutil
import subprocess

import pytest

from .. import compare


def test_compare_runs_each_revision_with_its_own_code(tmp_path, monkeypatch, capsys):
    for package in "skda", "training":
        shutil.copytree(compare.REPOSITORY / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for command in "init", "add skda", "-c user.name=test -c user.email=test@example.com commit --no-gpg-sign -m test":
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "skda" / "ensemble" / "_estimators.py").open("a") as file:
        file.write("\nAutoTransferRegressor.predict = lambda self, X: np.full(len(X), 1e15)\n")
    monkeypatch.setattr(compare, "REPOSITORY", tmp_path)
    monkeypatch.setattr(compare, "CACHE_DIRECTORY", tmp_path / "cache")

    baseline, candidate = (compare.evaluate_revision(revision, "training", 2, 1) for revision in ("HEAD", None))
    assert baseline["error"].max() < 1e6 < candidate["error"].min()
    assert baseline["interval_score"].tolist() == pytest.approx(candidate["interval_score"].tolist())
    compare.print_comparison({"baseline": baseline, "candidate": baseline})
    assert "1.000 ± 0.000" in capsys.readouterr().out
