"""Scans, reductions, sorts and run-length encoding, which upstream takes from NVIDIA's CUB.

A ``d_temp_storage`` is a ``u8`` slice of at least the length that the module's query gives, at any
address and with any content. None takes it from a pool, in stream order.
"""

__all__: list[str] = []
