"""Committing to a trace as boojum does, and checking openings. It uses public operations only."""

from boojum_gpu.commitment._commit import Commitment, commit
from boojum_gpu.commitment._openings import Opening, verify_openings

__all__ = ["Commitment", "Opening", "commit", "verify_openings"]
