"""Other forms of a traced function, against the function itself on field values."""

import operator
import random

import pytest

from boojum_gpu._compiler.expression import as_node, new_source
from boojum_gpu._compiler.graph import Graph, Interpreter
from boojum_gpu._compiler.integers import compile_on_integers
from boojum_gpu._compiler.linear import linear_forms
from boojum_gpu.expr import Rotations, fuse
from boojum_gpu.fields import BF, ExtensionField
from tests.reference import P

OPERATORS = [operator.add, operator.sub, operator.mul] * 3 + [operator.truediv]


def random_function(seed, constants):
    def function(inputs):
        choices, values = random.Random(seed), [*inputs]
        for _ in range(200):
            operands = [choices.choice(values[-9:]), choices.choice(values[-9:] + constants)]
            choices.shuffle(operands)
            values.append(choices.choice(OPERATORS)(*operands))
        return [*values[::20], constants[-1]]

    return function


@pytest.mark.parametrize("seed", range(8))
def test_code_on_bare_integers(seed, words):
    function = random_function(seed, [0, 2, P - 1, ExtensionField(2, 0), ExtensionField(3, P - 4)])
    pairs = words(6, 2).tolist()
    expected = function([ExtensionField(*pair) for pair in pairs])
    assert compile_on_integers(function, 6)(pairs) == expected


@pytest.mark.parametrize("seed", range(8))
def test_linear_forms_add_up_to_their_results(seed, words):
    function, graph = random_function(seed, [1, 2, 2**40, P - 1]), Graph()
    results = function(new_source(graph, "x", [False] * 6))
    inputs, sums = [*map(BF, words(6).tolist())], []
    for form in linear_forms([as_node(graph, result) for result in results]):
        constant = form.pop(None, 0)
        assert not any(atom.op in "+-" for atom in form)
        atoms = Interpreter([*form])(lambda leaf: inputs[leaf.column])
        sums.append(sum(map(operator.mul, atoms, form.values()), BF(constant)))
    assert sums == function(inputs)


def test_an_inner_function_gets_rows_at_any_depth_and_rotations():
    inner = fuse(lambda x, lists, turned: x * (lists["a"] * lists["b"][0])[1] + turned.rotate(1))
    outer = fuse(lambda x: inner(x, {"a": [1, x], "b": ([x, 3],)}, turned=Rotations({0: 0, 1: x})))
    assert outer(BF(5)) == 5 * 5 * 3 + 5
