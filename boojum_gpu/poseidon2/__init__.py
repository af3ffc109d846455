"""Merkle trees with the Poseidon2 hash.

A digest is ``CAPACITY`` elements, and a list of n digests is a matrix of stride n: element e of
digest i lies at ``e * n + i``.
"""

from boojum_gpu.poseidon2._digests import GLDigestElements, GpuDigestElements
from boojum_gpu.poseidon2._hashers import GLHasher, GpuTreeHasher

__all__ = ["GLDigestElements", "GLHasher", "GpuDigestElements", "GpuTreeHasher"]
