"""``boojum-gpu warm``: fill the kernel cache ahead of time."""

import argparse
from typing import Any

from boojum_gpu.cli._arguments import FIELD_NAMES
from boojum_gpu.cli._folders import require_writable
from boojum_gpu.cli._progress import progress_bar
from boojum_gpu.installation import warm
from cudart_py.installation import kernel_cache_dir


def add_command(commands: Any) -> None:
    """Add this command to argparse's subparsers."""
    summary = "compile the shipped kernels and those of Era's circuits, so no first call has to"
    parser = commands.add_parser("warm", help=summary, description=summary)
    parser.add_argument(
        "only",
        nargs="*",
        metavar="PATH",
        help="folders or files of kernels_cu, such as ntt, or era or era/base-1 (default: all)",
    )
    parser.add_argument("--arch", help="such as sm_90, which needs no GPU (default: the device's)")
    parser.add_argument(
        "--field", action="append", choices=FIELD_NAMES, help="one for each use (default: all)"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if folder := kernel_cache_dir():
        require_writable(folder, "Set CUDART_PY_CACHE_DIR to another folder")
    with progress_bar(None, "kernel", desc="compiling", leave=False) as bar:

        def advance(done: int, total: int) -> None:
            bar.total, bar.n = total, done
            bar.refresh()

        fields = [FIELD_NAMES[name] for name in args.field or FIELD_NAMES]
        count = warm(args.arch, only=args.only, fields=fields, on_progress=advance)
    print(f"{count} kernels are in {folder}")
    return 0
