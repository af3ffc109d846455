"""FRI, and openings of committed polynomials on top of it, with the verifier's side of both.

``prove_low_degree`` shows that a function of committed columns is close to a polynomial of low
degree. ``prove_openings`` uses it to show the values of any of those columns at any points. The
verifiers run on the host, and need no device and no compiler.

FRI is by Ben-Sasson, Bentov, Horesh and Riabzev (ICALP 2018), and the openings are those of
DEEP-FRI (ITCS 2020). The transcript, the folding schedule and the leaves are boojum's.
"""

from boojum_gpu.fri._deep import DeepQuotient
from boojum_gpu.fri._fold import fold, fold_leaves
from boojum_gpu.fri._openings import (
    Claim,
    OpeningProof,
    prove_openings,
    queue_openings,
    verify_claims,
)
from boojum_gpu.fri._protocol import (
    MAX_SECURITY_LEVEL,
    MAX_SMALL_POW_BITS,
    Committed,
    FriConfig,
    FriProof,
    FriQuery,
    VerificationError,
)
from boojum_gpu.fri._prover import prove_low_degree, queue_low_degree
from boojum_gpu.fri._verifier import require_words, verify_low_degree
from cudart_py.library import name_publicly

__all__ = [
    "MAX_SECURITY_LEVEL",
    "MAX_SMALL_POW_BITS",
    "Claim",
    "Committed",
    "DeepQuotient",
    "FriConfig",
    "FriProof",
    "FriQuery",
    "OpeningProof",
    "VerificationError",
    "fold",
    "fold_leaves",
    "prove_low_degree",
    "prove_openings",
    "queue_low_degree",
    "queue_openings",
    "require_words",
    "verify_claims",
    "verify_low_degree",
]
name_publicly(__name__)
