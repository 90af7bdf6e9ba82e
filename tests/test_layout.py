"""Imports point downward, between the packages and between the stages of the default estimator."""

import ast
import inspect
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import skda
from skda.reweighting import ImportanceWeightingRegressor

LAYERS = [
    ["export"],
    ["model_selection", "metrics", "inspection", "datasets"],
    ["ensemble"],
    ["reweighting"],
    ["features"],
    ["dino"],
    ["neural"],
    ["gaussian_process"],
    ["base"],
    ["_persistence"],
    ["_compose"],
    ["_data"],
    ["_numerics"],
    ["_utils"],
]
ENSEMBLE_LAYERS = [
    ["__init__", "_estimators"],
    ["_base"],
    ["_diagnostics", "_active_learning", "_source_weighting", "_label_screening"],
    ["_target"],
    ["_calibration"],
    ["_source", "_arguments"],
    ["_graph"],
]
ROOT = Path(skda.__file__).parent


def iterate_imports(path):
    """Yield the absolute dotted name of everything that the source file imports."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def collect_attribute_names(path):
    return {node.attr for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Attribute)}


def get_component(path, directory):
    """Return the name of the module or subpackage of `directory` that contains `path`."""
    return path.relative_to(directory).parts[0].removesuffix(".py")


@pytest.mark.parametrize(("package", "layers"), [("skda", [["__init__"], *LAYERS]), ("skda.ensemble", ENSEMBLE_LAYERS)])
def test_imports_point_downward(package, layers):
    depth = {component: index for index, layer in enumerate(layers) for component in layer}
    directory = ROOT.parent.joinpath(*package.split("."))
    assert {get_component(path, directory) for path in directory.rglob("*.py")} == depth.keys()
    for path in directory.rglob("*.py"):
        component = get_component(path, directory)
        names = [name.removeprefix(f"{package}.") for name in iterate_imports(path) if name.startswith(f"{package}.")]
        imported = {name.partition(".")[0] for name in names} - {component}
        assert not {name for name in imported if depth[name] <= depth[component]}, path


def test_diagnostics_import_only_the_result_of_the_target_stage():
    names = [name for path in ROOT.glob("ensemble/_diagnostics/*.py") for name in iterate_imports(path)]
    assert {name.split(".")[3] for name in names if name.startswith("skda.ensemble._target.")} == {"result"}


def test_migrations_are_confined_to_persistence():
    paths = [
        path for path in ROOT.rglob("*.py") if re.search(r"def _?migrate|def __setstate__", path.read_text("utf-8"))
    ]
    assert [path for path in paths if "_persistence" not in path.parts] == [ROOT / "base" / "_estimator.py"]


def test_one_module_inspects_sklearn_stack_frames():
    internals = {"f_locals", "f_code", "f_back", "_scorers"}
    assert [path.name for path in ROOT.rglob("*.py") if collect_attribute_names(path) & internals] == [
        "stack_inspection.py"
    ]
    compose_paths = ROOT.glob("_compose/*.py")
    assert [path.name for path in compose_paths if "arguments" in collect_attribute_names(path)] == [
        "stack_inspection.py"
    ]


def test_getsource_finds_estimator_class(estimator):
    assert f"class {type(estimator).__name__}(" in inspect.getsource(type(estimator))


class ProjectionWeightingRegressor(ImportanceWeightingRegressor):
    def __init__(self, estimator=None, scale=1.0, random_state=0):
        super().__init__(estimator, random_state=random_state)
        self.scale = scale

    def fit_ratio(self, source, target, rng):
        self.direction_ = self.scale * rng.normal(size=source[:1].shape[1])

    def ratio(self, Z):
        return (Z @ self.direction_) ** 2


def test_subclass_parameters_follow_its_constructor(data):
    model = clone(ProjectionWeightingRegressor(Ridge(), 2.0, random_state=3))
    assert model.get_params(deep=False).keys() == {"estimator", "scale", "random_state"}
    assert (model.scale, model.random_state) == (2.0, 3)
    first, second = (
        clone(model).set_params(random_state=k).fit(data.X, data.y, X_target=data.X_target) for k in (3, 4)
    )
    assert (first.direction_ != second.direction_).all()
