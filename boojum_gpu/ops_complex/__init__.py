"""Operations on whole columns."""

from boojum_gpu.ops_complex._bit_reverse import bit_reverse, bit_reverse_in_place

__all__ = ["bit_reverse", "bit_reverse_in_place"]
