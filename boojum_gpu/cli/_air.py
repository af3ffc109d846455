"""``boojum-gpu air prove`` and ``boojum-gpu air verify``: Plonky3's proofs of an AIR's file."""

import argparse
import json
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from boojum_gpu import air
from boojum_gpu.air import Air, BatchProof, PreprocessedKey, Proof, StarkConfig, VerificationError
from boojum_gpu.cli._air_jobs import AirFile, AirProver, Details
from boojum_gpu.cli._arguments import add_ray_argument, add_run_arguments, memory_limit
from boojum_gpu.cli._batch import run_jobs
from boojum_gpu.cli._inputs import naming, read_input, sha256
from boojum_gpu.cli._job import Job
from boojum_gpu.fields import BabyBear

_NUMBERS = [each.name for each in fields(StarkConfig) if each.name not in ("field", "hiding")]
_MAX_PUBLIC_BYTES = 2**20


def add_command(commands: Any) -> None:
    """Add this command to argparse's subparsers."""
    summary = f"prove or verify an AIR, as Plonky3 {air.PLONKY3_VERSION} does"
    actions = commands.add_parser("air", help=summary, description=summary).add_subparsers(
        required=True, metavar="COMMAND"
    )

    summary = "prove traces of an AIR, and hide them unless told otherwise"
    prove = actions.add_parser("prove", help=summary, description=summary)
    _add_statement(prove, "for all traces; by default A.npy has its own in A.public.json")
    prove.add_argument(
        "traces", nargs="+", type=Path, metavar="TRACE.npy", help="integers of shape (rows, width)"
    )
    prove.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="with several traces or --ray, A.npy gets the folder DIR/A",
    )
    prove.add_argument("--format", choices=["json", "postcard"], default="json", help="of proofs")
    add_ray_argument(prove)
    add_run_arguments(prove)
    prove.set_defaults(run=_prove)

    summary = "check a proof; it needs no GPU"
    statuses = "Exits with 0 for a valid proof, 1 for an invalid one, and 2 for unusable files."
    verify = actions.add_parser("verify", help=summary, description=summary, epilog=statuses)
    _add_statement(verify, "that the proof must be of")
    verify.add_argument("proof", type=Path, metavar="PROOF", help="in JSON or postcard")
    verify.add_argument(
        "--vk",
        type=Path,
        metavar="KEY",
        help="the commitment to the preprocessed columns; it must be as trusted as the AIR",
    )
    verify.set_defaults(run=_verify)


def _add_statement(parser: argparse.ArgumentParser, of_public_values: str) -> None:
    """Add all that prover and verifier must agree on."""
    parser.add_argument("air", type=Path, metavar="AIR", help="from Air.save, or from Rust")
    parser.add_argument(
        "--public-values",
        metavar="VALUES",
        help=f"integers such as 0,1,21 or a .json file with their list, {of_public_values}",
    )
    group = parser.add_argument_group("configuration", "Prover and verifier must have the same.")
    group.add_argument("--no-hiding", action="store_true", help="nothing in the trace is secret")
    for name in _NUMBERS:
        hidden, plain = (getattr(StarkConfig(BabyBear, hiding=h), name) for h in (True, False))
        text = f"default: {hidden}" + f", or {plain} with --no-hiding" * (plain != hidden)
        group.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=text)
    parser.add_argument(
        "--security-level",
        type=int,
        default=100,
        metavar="BITS",
        help="the least that the configuration must reach, by conjecture (default: 100)",
    )


def _statement(args: argparse.Namespace) -> tuple[StarkConfig, Air, AirFile]:
    content = read_input(args.air, air.MAX_AIR_BYTES)
    with naming(args.air):
        loaded = Air.from_bytes(content)
    assert loaded.field is not None
    given = {name: value for name in _NUMBERS if (value := getattr(args, name)) is not None}
    config = StarkConfig(loaded.field, hiding=not args.no_hiding, **given)
    if (bits := config.security_level) < args.security_level:
        raise ValueError(
            f"this configuration has {bits} bits of security (conjectured), and so fewer than"
            f" {args.security_level}. Raise --num-queries, or pass --security-level {bits}"
        )
    return config, loaded, AirFile(args.air, sha256(content))


def _public_values(given: str, loaded: Air) -> tuple[int, ...]:
    """Read the values from the flag's text, or from the file that it names."""
    is_file = given.lower().endswith(".json")
    text = read_input(Path(given), _MAX_PUBLIC_BYTES) if is_file else f"[{given}]"
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    source, wanted = given if is_file else "--public-values", loaded.num_public_values
    assert loaded.field is not None
    p = loaded.field.ORDER
    if not isinstance(values, list) or not all(type(x) is int and 0 <= x < p for x in values):
        raise ValueError(f"{source} must be a list of integers from 0 to {p - 1}")
    if len(values) != wanted:
        raise ValueError(f"{source} has {len(values)} values; the AIR has {wanted} public values")
    return tuple(values)


def _details(trace: Path, shared: tuple[int, ...] | None, loaded: Air) -> Details:
    try:
        modified_ns = trace.stat().st_mtime_ns
        if shared is None:
            shared = _public_values(str(trace.with_suffix(".public.json")), loaded)
    except OSError as error:
        return Details(problem=str(error.strerror))
    except ValueError as error:
        return Details(problem=f"without --public-values, they must be in {error}")
    return Details(shared, modified_ns)


def _prove(args: argparse.Namespace) -> int:
    limit, (config, loaded, recipe), shared = memory_limit(args), _statement(args), None
    if args.public_values is not None or not loaded.num_public_values:
        shared = _public_values(args.public_values or "", loaded)
    jobs = [Job(trace, recipe, _details(trace, shared, loaded)) for trace in args.traces]
    prover = AirProver(config, loaded, args.format, limit)
    return run_jobs(jobs, prover, args.out, args.ray, args.json)


def _verify(args: argparse.Namespace) -> int:
    config, loaded, _ = _statement(args)
    publics = _public_values(args.public_values or "", loaded)
    key = None if args.vk is None else PreprocessedKey.load(args.vk)
    try:
        if loaded.has_lookups:
            batch = BatchProof.load(args.proof)
            air.verify_batch(config, [loaded], batch, [publics], key=key)
            (degree_bits,) = batch.degree_bits
        else:
            air.verify(config, loaded, proof := Proof.load(args.proof), publics, key=key)
            degree_bits = proof.degree_bits
    except VerificationError as error:
        print(f"boojum-gpu: the proof is invalid: {error}", file=sys.stderr)
        return 1
    print(f"the proof is valid, at security level {config.security_level} (conjectured)")
    print(f"rows: {2 ** (degree_bits - config.hiding)}")
    print(f"public values: {[*publics]}")
    return 0
