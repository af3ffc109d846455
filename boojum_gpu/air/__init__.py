"""Plonky3's STARK: write an AIR in Python or load one from Rust, and Plonky3 accepts the proof.

>>> def squares(b):
...     b.assert_eq(b.local[0] * b.local[0], b.local[1])
>>> air, config = Air(squares, width=2), StarkConfig(BabyBear)
>>> verify(config, air, prove(config, air, [[x, x * x] for x in range(256)]))

It is written on the blocks ``expr``, ``poly``, ``commitment``, ``hashes`` and ``fri``. Start
reading at ``_stages/rounds.py``. All that belongs to one release of Plonky3 lies in ``_v0_8``.
"""

from boojum_gpu._formats.errors import FormatError, WitnessError
from boojum_gpu.air._air import Air
from boojum_gpu.air._builder import AirBuilder, Count, LookupBus, PermutationCheckBus
from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._program import Value
from boojum_gpu.air._proof import BatchProof, PreprocessedKey, Proof
from boojum_gpu.air._stages.prove import (
    Preprocessed,
    prove,
    prove_batch,
    required_bytes,
    setup_preprocessed,
)
from boojum_gpu.air._v0_8 import VERSION as PLONKY3_VERSION
from boojum_gpu.air._v0_8.air_file import MAX_BYTES as MAX_AIR_BYTES
from boojum_gpu.air._verifier import verify, verify_batch
from boojum_gpu.fri import VerificationError
from cudart_py.library import name_publicly

__all__ = [
    "MAX_AIR_BYTES",
    "PLONKY3_VERSION",
    "Air",
    "AirBuilder",
    "BatchProof",
    "Count",
    "FormatError",
    "LookupBus",
    "PermutationCheckBus",
    "Preprocessed",
    "PreprocessedKey",
    "Proof",
    "StarkConfig",
    "Value",
    "VerificationError",
    "WitnessError",
    "prove",
    "prove_batch",
    "required_bytes",
    "setup_preprocessed",
    "verify",
    "verify_batch",
]
name_publicly(__name__)
