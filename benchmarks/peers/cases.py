"""The peers' sides of the rows. test_small_fields.py runs each in a process of its own."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from benchmarks import small_fields
from benchmarks.peers import openvm, sp1, sppark
from benchmarks.small_fields import CAP_SIZE, COLUMNS, LOG_ROWS, NTT_SHAPES, at, powers
from benchmarks.support import wall_times
from benchmarks.test_commitment import row_of
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.hashes import POSEIDON2_BABYBEAR
from cudart_py import DeviceAllocation, memory_copy, memory_set, u8

LEAVES = 2 << LOG_ROWS


def ntt(field, prepare, bitrev_inputs, bitrev_outputs, log_n, columns):
    values = DeviceAllocation.alloc(field, columns << log_n)
    transform = prepare(values, log_n)
    small_fields.check_ntt(transform, values, log_n, bitrev_inputs, bitrev_outputs)
    # A graph holds only the address.
    return lambda keep_alive=values: transform()


def unwritten_digests(field, count):
    """Their words are above p, so it shows if a kernel leaves one out."""
    words = DeviceAllocation.alloc(field, 8 * count)
    memory_set(words.transmute(u8), 0xFF)
    return words


def digest_at(layer, index):
    return layer[8 * index : 8 * index + 8].to_numpy().tolist()


def check_openvm_tree(values, layers):
    """Compare some leaves, and the nodes above them, with those of our hasher on the host."""

    def plain(words):
        return [word * pow(2, -32, BabyBear.ORDER) % BabyBear.ORDER for word in words]

    for index in (0, LEAVES // 3, LEAVES - 1):
        row = plain(row_of(values, LEAVES, index))
        [wanted] = POSEIDON2_BABYBEAR.hash_leaves([np.array([row], np.uint32)])
        assert [plain(digest_at(layers[0], index))] == wanted.tolist()
        for below, layer in pairwise(layers):
            index //= 2
            children = (np.array([plain(digest_at(below, 2 * index + i))], "u4") for i in (0, 1))
            wanted = POSEIDON2_BABYBEAR.hash_nodes(*children)
            assert [plain(digest_at(layer, index))] == wanted.tolist()


def openvm_leaves():
    values, layers = powers(BabyBear, COLUMNS * LEAVES), [unwritten_digests(BabyBear, LEAVES)]
    openvm.leaves(values, layers)
    check_openvm_tree(values, layers)
    return partial(openvm.leaves, values, layers)


def openvm_commit():
    """Its codeword is on the subgroup and in natural order, so its cap is not ours."""
    values = small_fields.trace(BabyBear)
    codeword = DeviceAllocation.alloc(BabyBear, 2 * len(values))
    depths = range((LEAVES // CAP_SIZE).bit_length())
    layers = [unwritten_digests(BabyBear, LEAVES >> depth) for depth in depths]

    def commit():
        openvm.lde(values, codeword, LOG_ROWS)
        openvm.leaves(codeword, layers)
        openvm.nodes(layers)

    commit()
    for index in small_fields.some_indexes(LEAVES):
        wanted = small_fields.last_column_of_lde(BabyBear, index, False, False)
        assert at(codeword[-LEAVES:], index) == wanted
    check_openvm_tree(codeword, layers)
    return commit


def sp1_leaves():
    """Its constants are not ours, so the check is that a digest depends on its whole row alone."""
    values, tree = powers(KoalaBear, COLUMNS * LEAVES), unwritten_digests(KoalaBear, 2 * LEAVES - 1)
    # Of the copies of row 0, row 1 lacks its first word and row 2 its last.
    for number, column in enumerate(values.chunks(LEAVES)):
        for index, left_out in ((1, 0), (2, COLUMNS - 1), (LEAVES - 1, None)):
            if number != left_out:
                memory_copy(column[index], column[0])
    sp1.leaves(values, tree)
    digests = sp1.layers_of(tree)[0].to_numpy().reshape(LEAVES, 8)
    assert digests.max() < KoalaBear.ORDER
    assert np.flatnonzero((digests == digests[0]).all(axis=1)).tolist() == [0, LEAVES - 1]
    return partial(sp1.leaves, values, tree)


def sp1_commit():
    """Its codeword is ours. Its digests are not, so the check is that all of them are written."""
    values, tree = small_fields.trace(KoalaBear), unwritten_digests(KoalaBear, 2 * LEAVES - 1)
    codeword = DeviceAllocation.alloc(KoalaBear, 2 * len(values))

    def commit():
        sp1.lde(values, codeword, LOG_ROWS)
        sp1.leaves(codeword, tree)
        sp1.nodes(tree, CAP_SIZE)

    commit()
    for index in small_fields.some_indexes(LEAVES):
        assert at(codeword[-LEAVES:], index) == small_fields.last_column_of_lde(KoalaBear, index)
    is_written = [layer.to_numpy().max() < KoalaBear.ORDER for layer in sp1.layers_of(tree)]
    assert is_written == [LEAVES >> depth >= CAP_SIZE for depth in range(LOG_ROWS + 2)]
    return commit


# The field, what prepares the call, and whether inputs and outputs are in bit-reversed order.
TRANSFORMS = {
    "OpenVM": (BabyBear, partial(partial, openvm.ntt), True, False),
    "SP1": (KoalaBear, partial(partial, sp1.ntt), False, False),
    "sppark": (BabyBear, sppark.prepare_ntt, False, True),
}
# Each checks one result, and returns the call to repeat.
CASES = {
    **{
        (name, peer): partial(ntt, *transform, *shape)
        for name, shape in NTT_SHAPES.items()
        for peer, transform in TRANSFORMS.items()
    },
    ("leaves-babybear", "OpenVM"): openvm_leaves,
    ("leaves-koalabear", "SP1"): sp1_leaves,
    ("commit-babybear", "OpenVM"): openvm_commit,
    ("commit-koalabear", "SP1"): sp1_commit,
}


@pytest.mark.parametrize(("name", "peer"), CASES)
def test_case(name, peer, time_on_device, report_times, benchmark):
    operation = CASES[name, peer]()
    try:
        time_on_device(operation)
    except ValueError:
        # A launch for each column and pass can be more than a held stream's queue takes.
        benchmark.extra_info["wall_time"] = True
        report_times(wall_times(operation))
