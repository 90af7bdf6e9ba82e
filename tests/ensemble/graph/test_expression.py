"""Recording, evaluating and serializing symbolic expressions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skda._persistence.graph import serialize_graph
from skda.ensemble._graph.expression import EvaluationCache, evaluate_graph, make_input, substitute_inputs
from skda.ensemble._graph.operations import clip_values, sum_row_squares

X, x = np.random.default_rng(0).normal(size=(9, 3)), make_input("x")


def test_serialized_graph_matches_direct_array_evaluation(rng):
    A, B = rng.normal(size=(3, 4)), rng.normal(size=(4, 2))

    def apply_formula(values):
        return np.sqrt(sum_row_squares(clip_values((values - 1) @ A @ B, -1, 2))) / 3

    graph = serialize_graph({"y": apply_formula(x)})
    assert_allclose(evaluate_graph(graph, {"x": X}, ["y"])[0], apply_formula(X))
    assert_allclose(EvaluationCache({x: X})[substitute_inputs(graph, {"x": 2 * x})["y"]], apply_formula(2 * X))


def test_evaluate_graph_skips_steps_of_later_outputs():
    graph = serialize_graph({"mean": x + 1, "invalid": x @ np.ones(7)})
    assert_array_equal(evaluate_graph(graph, {"x": X}, ["mean"])[0], X + 1)
    with pytest.raises(ValueError, match="mismatch"):
        evaluate_graph(graph, {"x": X}, ["invalid"])


@pytest.mark.parametrize(
    ("use_expression", "pattern"),
    [
        pytest.param(lambda: x == 0, "Expression 'input' has no value", id="equal"),
        pytest.param(lambda: x != 0, "Expression 'input' has no value", id="not equal"),
        pytest.param(lambda: bool(x > 0), "Expression 'greater' has no value", id="truth value"),
        pytest.param(lambda: np.asarray(x), "Expression 'input' has no value", id="array conversion"),
        pytest.param(lambda: np.where(x > 0, 1, 2), "Expression 'greater' has no value", id="array function"),
        pytest.param(lambda: np.multiply.outer(x, np.ones(3)), r"record numpy\.multiply\.outer", id="ufunc method"),
        pytest.param(lambda: np.add(x, 1, out=np.ones(3)), r"record numpy\.add.*\['out'\]", id="ufunc option"),
        pytest.param(lambda: np.cosh(x), r"record numpy\.cosh", id="unregistered ufunc"),
    ],
)
def test_unsupported_use_of_expression_raises_type_error(use_expression, pattern):
    with pytest.raises(TypeError, match=pattern):
        use_expression()


def test_augmented_assignment_creates_new_expression():
    incremented = x
    incremented += 1
    cache = EvaluationCache({x: X.copy()})
    assert_array_equal(cache[incremented], X + 1)
    assert_array_equal(cache[x], X)


def test_expression_hashes_by_identity():
    first, second = x + 1, x + 1
    names = {x: "input", first: "first", second: "second"}
    assert [names[x], names[first], names[second]] == ["input", "first", "second"]
    assert x + 1 not in names


def test_matmul_with_constant_left_operand_preserves_operand_order(rng):
    A, B = rng.normal(size=(9, 9)), rng.normal(size=(3, 9))  # x @ B @ A has the same shape as A @ (x @ B)
    assert_allclose(EvaluationCache({x: X})[A @ (x @ B)], A @ (X @ B))
