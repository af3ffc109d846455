"""The types that Plonky3's proofs have in Rust, as ``serde`` takes them."""

from typing import Any

from boojum_gpu.air._v0_8.serde import Either, Elements, Option

DIGEST_WORDS = 8
_ELEMENT, _ELEMENTS = Elements(), Elements(is_list=True)
_EXTENSION, _EXTENSIONS = (Elements((4,), is_list, is_extension=True) for is_list in (False, True))
_DIGESTS = Elements((DIGEST_WORDS,), is_list=True)
_PATHS = {"sibling_hashes": _DIGESTS}
CAP = {"cap": _DIGESTS, "_marker": None}


def _fri(paths: Any) -> dict[str, Any]:
    return {
        "batch_pow_witness": _ELEMENT,
        "commit_phase_commits": [CAP],
        "commit_pow_witnesses": _ELEMENTS,
        "input_openings": [{"opened_values": [[_ELEMENTS]], "opening_proof": paths}],
        "commit_phase_openings": [{"sibling_values": [_EXTENSIONS], "opening_proof": paths}],
        "final_poly": _EXTENSIONS,
        "query_pow_witness": _ELEMENT,
    }


# With hiding, the random columns' values precede FRI's proof, and salts before a tree's paths.
_OPENING_PROOF = Either(
    ([[[_EXTENSIONS]]], _fri(([[_ELEMENTS]], _PATHS))),
    _fri(_PATHS),
    lambda proof: proof["commitments"]["random"] is not None,
)
_OPENED_VALUES = {
    "trace_local": _EXTENSIONS,
    "trace_next": Option(_EXTENSIONS),
    "preprocessed_local": Option(_EXTENSIONS),
    "preprocessed_next": Option(_EXTENSIONS),
    "quotient_chunks": [_EXTENSIONS],
    "random": Option(_EXTENSIONS),
}
PROOF = {
    "commitments": {"trace": CAP, "quotient_chunks": CAP, "random": Option(CAP)},
    "opened_values": _OPENED_VALUES,
    "opening_proof": _OPENING_PROOF,
    "degree_bits": int,
    "ood_pow_witness": _ELEMENT,
}
_INSTANCE = {
    "base_opened_values": _OPENED_VALUES,
    "permutation_local": _EXTENSIONS,
    "permutation_next": _EXTENSIONS,
}
BATCH_PROOF = {
    "commitments": {
        "main": CAP,
        "permutation": Option(CAP),
        "quotient_chunks": CAP,
        "random": Option(CAP),
    },
    "opened_values": {"instances": [_INSTANCE]},
    "opening_proof": _OPENING_PROOF,
    "lookup_terminals": [Option(_EXTENSION)],
    "degree_bits": [int],
    "lookup_pow_witness": Option(_ELEMENT),
    "ood_pow_witness": _ELEMENT,
}
