import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu.commitment import Pruning

DEPTH = 5


def whole_paths(leaves, layers):
    """A digest here is its node's layer and index."""
    paths = [[(layer, leaf >> layer ^ 1) for layer in layers] for leaf in leaves]
    return np.array(paths, np.uint32).reshape(len(leaves), len(layers), 2)


def missing(leaves, layers):
    on_paths = {(layer, leaf >> layer) for leaf in leaves for layer in layers}
    return [[layer, i ^ 1] for layer, i in sorted(on_paths) if (layer, i ^ 1) not in on_paths]


@given(st.lists(st.integers(0, 2 ** (DEPTH + 1) - 1), min_size=1), st.integers(0, DEPTH), st.data())
def test_only_siblings_on_no_path_are_kept(leaves, first, data):
    pruning, layers = Pruning(leaves, DEPTH), range(first, data.draw(st.integers(first, DEPTH)))
    assert pruning.prune(whole_paths(leaves, layers), first).tolist() == missing(leaves, layers)

    paths = whole_paths(leaves, range(DEPTH))
    restored = pruning.restore(pruning.prune(paths))
    for (query, layer), partner in np.ndenumerate(pruning.partners):
        sibling = restored[query, layer] if partner < 0 else (layer, leaves[partner] >> layer)
        assert [*sibling] == paths[query, layer].tolist()


def test_other_shapes_are_refused():
    pruning = Pruning([3], 2)
    with pytest.raises(ValueError, match=r"must be \(1, up to 1, words\)"):
        pruning.prune(whole_paths([3], range(2)), 1)
    with pytest.raises(ValueError, match="must have 2"):
        pruning.restore(np.zeros((3, 2), np.uint32))
