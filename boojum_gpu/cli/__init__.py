"""The command ``boojum-gpu``."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from boojum_gpu.cli import _air, _commit, _info, _prove, _setup, _verify, _warm
from boojum_gpu.cli._progress import print_beside_bars
from cudart_py import CompileError, CudaError

__all__ = ["main"]

_BAD_INPUT, _INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for input or a set-up that it cannot use."""
    parser = argparse.ArgumentParser(
        prog="boojum-gpu", description="GPU provers for zkSync's boojum and for Plonky3."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _info, _warm, _commit, _setup, _prove, _verify, _air:
        module.add_command(commands)
    args = parser.parse_args(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _report("warning", message)
        try:
            return int(args.run(args))
        except (ValueError, OSError, MemoryError, CudaError, CompileError) as error:
            _report("error", ". ".join([str(error), *_notes(error)]))
            return _BAD_INPUT
        except KeyboardInterrupt as interrupt:
            if notes := _notes(interrupt):
                _report("interrupted", ". ".join(notes))
            return _INTERRUPTED


def _notes(error: BaseException) -> list[str]:
    return [note for note in getattr(error, "__notes__", ()) if note]


def _report(level: str, message: object) -> None:
    print_beside_bars(f"boojum-gpu: {level}: {message}", sys.stderr)
