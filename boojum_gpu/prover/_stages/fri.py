"""FRI: the codeword is committed to and folded, step by step, until little is left."""

from typing import NamedTuple

from boojum_gpu import BF, VEF, DeviceMatrix
from boojum_gpu._bits import log2
from boojum_gpu.commitment import Commitment, commit_to_codeword
from boojum_gpu.ntt import batch_ntt_in_place
from boojum_gpu.ops_complex import fold, get_powers_by_val
from boojum_gpu.ops_simple import mul_into_x
from boojum_gpu.prover._protocol.field import GENERATOR, P, Words
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.transcript import Transcript
from boojum_gpu.prover._stages.device import extension_list
from cudart_py import DeviceSlice, alloc_scratch


class Fri(NamedTuple):
    layers: list[Commitment]
    caps: list[Words]
    final_monomials: list[Words]


def fold_down(layout: Layout, codeword: DeviceSlice, transcript: Transcript) -> Fri:
    """A step of s folds has 2^s entries in a leaf, and folds by r, r^2 and r^4. Each fold squares
    the points, and so the coset's shift.
    """
    layers, caps, over_shift = [], [], pow(GENERATOR, -1, P)
    for step in layout.fri_steps:
        halves = DeviceMatrix(codeword.transmute(BF), len(codeword))
        layers.append(commit_to_codeword(halves, layout.vk.cap_size, step))
        caps.append(layers[-1].cap)
        transcript.put(caps[-1])
        r = transcript.challenge()
        for challenge in extension_list([r ** (1 << i) for i in range(step)]).chunks(1):
            longer, codeword = codeword, alloc_scratch(VEF, len(codeword) // 2)
            fold(over_shift, challenge, 0, longer, codeword)
            over_shift = over_shift * over_shift % P

    monomials = _interpolate(codeword, layout.final_length, over_shift)
    transcript.put(*monomials)
    return Fri(layers, caps, monomials)


def _interpolate(codeword: DeviceSlice, length: int, over_shift: int) -> list[Words]:
    """The first ``length`` entries are a coset, and are enough for that many coefficients."""
    words, powers = codeword.transmute(BF), alloc_scratch(BF, length)
    batch_ntt_in_place(words, log2(length), 2, 0, len(codeword), True, True, 0, 0)
    get_powers_by_val(over_shift, 0, False, powers)
    mul_into_x(words, powers)
    return [half[:length].to_numpy() for half in words.chunks(len(codeword))]
