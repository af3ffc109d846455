"""Merkle commitments to polynomials, as boojum's and Plonky3's, and the check of their openings."""

from boojum_gpu._device.queued import Queued
from boojum_gpu.commitment._commit import (
    commit,
    commit_lazily,
    commit_to_codeword,
    commit_to_coefficients,
)
from boojum_gpu.commitment._commitment import Commitment
from boojum_gpu.commitment._mixed import MixedCommitment, commit_mixed
from boojum_gpu.commitment._openings import (
    DIGEST_WORDS,
    OpenedTree,
    Opening,
    paths_reach_caps,
    verify_mixed_openings,
    verify_openings,
)
from boojum_gpu.commitment._pruned import Pruning
from boojum_gpu.commitment._shape import check_trace_shape
from cudart_py.library import name_publicly

__all__ = [
    "DIGEST_WORDS",
    "Commitment",
    "MixedCommitment",
    "OpenedTree",
    "Opening",
    "Pruning",
    "Queued",
    "check_trace_shape",
    "commit",
    "commit_lazily",
    "commit_mixed",
    "commit_to_codeword",
    "commit_to_coefficients",
    "paths_reach_caps",
    "verify_mixed_openings",
    "verify_openings",
]
name_publicly(__name__)
