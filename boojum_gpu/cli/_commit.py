"""``boojum-gpu commit``: commit to a trace, open some rows and verify them."""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from boojum_gpu.cli._arguments import FIELD_NAMES
from boojum_gpu.cli._progress import QueuedStages
from boojum_gpu.cli._report import describe_device, device_facts
from boojum_gpu.cli._trace_file import open_trace, trace_words
from boojum_gpu.commitment import Commitment, check_trace_shape, commit, verify_openings
from boojum_gpu.fields import Field, Words
from boojum_gpu.poly import Evaluations
from cudart_py import backend_name

_DEMO_SHAPES = {"cuda": (128, 1 << 20), "host": (16, 1 << 12)}
_OPENINGS = 16


def add_command(commands: Any) -> None:
    """Add this command to argparse's subparsers."""
    summary = "commit to a trace, then open and verify some rows"
    parser = commands.add_parser("commit", help=summary, description=summary)
    parser.add_argument(
        "trace",
        nargs="?",
        type=Path,
        metavar="TRACE.npy",
        help="integers of shape (columns, rows); without it, a seeded trace sized for the back end",
    )
    parser.add_argument("--lde-factor", type=int, default=2, help="a power of two (default: 2)")
    parser.add_argument("--cap-size", type=int, default=16, help="a power of two (default: 16)")
    parser.add_argument("--field", choices=FIELD_NAMES, default="goldilocks")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    """Run the command, and return the exit status, which is 1 if the openings do not verify."""
    times: dict[str, float] = {}
    field = FIELD_NAMES[args.field]
    with _timed(times, "load"):
        trace = _load(args.trace, field, args.lde_factor, args.cap_size)
    columns, rows = trace.shape
    indexes = np.random.default_rng(0).integers(0, rows * args.lde_factor, _OPENINGS).tolist()
    with _timed(times, "warm-up"):
        # One column needs the same kernels, and keeps their compiling out of the stages' times.
        small = commit(trace[:1], args.lde_factor, args.cap_size, field=field)
        verify = partial(verify_openings, depth=small.depth, hasher=small.hasher)
        verify(small.cap, indexes, small.open(indexes), width=1)
        del small
    commitment = _commit_timed(trace, field, args.lde_factor, args.cap_size, times)
    cap = commitment.cap
    with _timed(times, "open"):
        openings = commitment.open(indexes)
    with _timed(times, "verify"):
        verified = verify(cap, indexes, openings, width=columns)
    report = {
        **device_facts(),
        "field": args.field,
        "columns": columns,
        "rows": rows,
        "lde_factor": args.lde_factor,
        "cap_size": args.cap_size,
        "cap": cap.tolist(),
        "opened": indexes,
        "verified": verified,
        "times_ms": {stage: round(ms, 3) for stage, ms in times.items()},
    }
    print(json.dumps(report) if args.json else _as_text(report))
    return 0 if verified else 1


def _load(path: Path | None, field: Field, lde_factor: int, cap_size: int) -> Words:
    """Read the file, or make a seeded trace. A wrong shape is refused before any data is read."""
    if path is None:
        shape = _DEMO_SHAPES[backend_name()]
        check_trace_shape(shape, lde_factor, cap_size, field)
        return np.random.default_rng(0).integers(0, field.ORDER, shape, field.numpy_dtype)
    mapped = open_trace(path)
    check_trace_shape(mapped.shape, lde_factor, cap_size, field)
    return trace_words(path, mapped, field)


@contextmanager
def _timed(times: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[stage] = 1000 * (time.perf_counter() - start)


def _commit_timed(
    trace: Words, field: Field, lde_factor: int, cap_size: int, times: dict[str, float]
) -> Commitment:
    """Commit, and add each stage to ``times``. The stages only queue work, so events time them."""
    stages = QueuedStages()
    stages.start("upload")  # apart, since commit would overlap it with the other stages
    commitment = commit(
        Evaluations(trace, field=field), lde_factor, cap_size, on_stage=stages.start
    )
    stages.stop()
    times.update(stages.times_ms())
    return commitment


def _as_text(report: dict[str, Any]) -> str:
    verdict = "verified" if report["verified"] else "DO NOT VERIFY"
    return "\n".join(
        [
            describe_device(report),
            f"trace:    {report['columns']} columns of {report['rows']} rows,"
            f" LDE factor {report['lde_factor']}",
            "cap:",
            *("  " + " ".join(f"{word:>20}" for word in digest) for digest in report["cap"]),
            f"openings: {len(report['opened'])} {verdict}",
            "times:",
            *(f"  {stage:<12}{ms:>12.3f} ms" for stage, ms in report["times_ms"].items()),
        ]
    )
