"""``boojum-gpu verify``: check a proof against its key."""

import argparse
import sys
from pathlib import Path
from typing import Any

from boojum_gpu.prover import GateSet, Proof, VerificationError, VerificationKey, verify


def add_command(commands: Any) -> None:
    summary = "check a proof; it needs no GPU"
    statuses = "Exits with 0 for a valid proof, 1 for an invalid one, and 2 for unusable files."
    parser = commands.add_parser("verify", help=summary, description=summary, epilog=statuses)
    parser.add_argument("proof", type=Path, metavar="PROOF")
    parser.add_argument("vk", type=Path, metavar="VK")
    parser.add_argument("--gates", type=Path, required=True, metavar="FILE", help="a gates.json")
    parser.add_argument(
        "--security-level", type=int, default=100, help="the least to accept (default: 100)"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    proof, vk = Proof.load(args.proof), VerificationKey.load(args.vk)
    try:
        verify(proof, vk, GateSet.load(args.gates), args.security_level)
    except VerificationError as error:
        print(f"boojum-gpu: the proof is invalid: {error}", file=sys.stderr)
        return 1
    print(f"the proof is valid, at security level {proof.proof_config.security_level}")
    print(f"public inputs: {proof.public_inputs.tolist()}")
    return 0
