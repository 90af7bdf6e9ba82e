import re
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")


def test_readme_example_improves_r2_and_prints_documented_report(capsys):
    (code,), (documented,) = (
        re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL) for language in ("python", "text")
    )
    namespace = {}
    exec(code, namespace)
    X_target, y_target = namespace["target"][["date"]], namespace["target"]["temp"]
    assert (
        namespace["source_model"].score(X_target, y_target)
        < 0
        < 0.8
        < namespace["adapted_model"].score(X_target, y_target)
    )
    printed, documented = (
        re.sub(r" *-?[\d.]+|a gain of over one standard error|no significant gain", "#", text)
        for text in (capsys.readouterr().out, documented)
    )
    assert set(documented.splitlines()[1:]) <= set(printed.splitlines())
