"""The stored layout of a computation graph: a list of steps with their constants."""

from collections.abc import Mapping
from typing import Any, TypedDict

INPUT_OPERATION = "input"


class Node:
    """An operation name and its arguments, each a `Node` or a constant. An input has its name as the argument."""

    __slots__ = ("arguments", "operation")

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation, self.arguments = operation, arguments


class SerializedGraph(TypedDict):
    """A graph as builtin containers. Slots index the inputs, then the constants, then the results of the steps."""

    inputs: list[str]
    constants: list[Any]
    steps: list[tuple[str, list[int]]]  # an operation name, and the slots of its arguments
    outputs: dict[str, int]  # the slot of each output


def serialize_graph(outputs: Mapping[str, Node]) -> SerializedGraph:
    """Return the graph that computes `outputs`, with each shared node and constant stored once.

    The steps of an output precede those that only later outputs need, so evaluation can stop early.
    """
    inputs: list[Node] = []
    steps: list[Node] = []
    constants: dict[int, Any] = {}
    visited_ids: set[int] = set()

    def visit_node(node: Node) -> None:
        if id(node) in visited_ids:
            return
        visited_ids.add(id(node))
        if node.operation == INPUT_OPERATION:
            inputs.append(node)
            return
        for argument in node.arguments:
            if isinstance(argument, Node):
                visit_node(argument)
            else:
                constants[id(argument)] = argument
        steps.append(node)

    for output in outputs.values():
        visit_node(output)
    slots = {id(item): slot for slot, item in enumerate([*inputs, *constants.values(), *steps])}
    return {
        "inputs": [node.arguments[0] for node in inputs],
        "constants": list(constants.values()),
        "steps": [(step.operation, [slots[id(argument)] for argument in step.arguments]) for step in steps],
        "outputs": {name: slots[id(output)] for name, output in outputs.items()},
    }
