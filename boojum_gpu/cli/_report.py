"""What ``setup`` and ``prove`` print on stdout: text, or with ``--json`` a line for each job."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, Any

from boojum_gpu.cli._progress import print_beside_bars
from boojum_gpu.cli._recipe import options_of
from boojum_gpu.era import CircuitType
from boojum_gpu.prover import Setup
from cudart_py import backend_name, get_device, get_device_properties


class Report:
    """Prints either the text or the results, and drops the other."""

    def __init__(self, stdout: IO[str], as_json: bool) -> None:
        self._stdout, self._as_json = stdout, as_json

    def say(self, text: str) -> None:
        """Print a line for people."""
        if not self._as_json:
            print_beside_bars(text, self._stdout)

    def result(
        self,
        result: str,
        paths: Mapping[str, Path | None],
        times_ms: Mapping[str, float] = {},
        error: str = "",
        facts: Mapping[str, Any] = {},
    ) -> None:
        """Print a job's line for programs."""
        if self._as_json:
            times = {**times_ms, "total": sum(times_ms.values())}
            members = {
                **{name: None if path is None else str(path) for name, path in paths.items()},
                "result": result,
                "error": error or None,
                **facts,
                "times_ms": {stage: round(ms, 3) for stage, ms in times.items()},
            }
            print_beside_bars(json.dumps(members), self._stdout)


@contextmanager
def reporting(as_json: bool) -> Iterator[Report]:
    """Give the block its report. Beside JSON, whatever Ray or others print goes to stderr."""
    report = Report(sys.stdout, as_json)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        yield report


def setup_facts(setup: Setup, kind: CircuitType | None) -> dict[str, Any]:
    """Return what a result says about a setup on the current device."""
    return {
        "circuit": kind.name if kind else None,
        "rows": setup.circuit.rows,
        "variable_columns": len(setup.circuit.variables),
        **options_of(setup.config, setup.suite),
        "planned_peak_bytes": setup.plan.peak_bytes,
        **device_facts(),
    }


def device_facts() -> dict[str, str]:
    return {"backend": backend_name(), "device": get_device_properties(get_device()).name}


def describe_device(facts: Mapping[str, Any]) -> str:
    return f"back end: {facts['backend']}, on {facts['device']}"


def describe_circuit(facts: Mapping[str, Any]) -> str:
    """Return the lines that give ``setup_facts`` to people."""
    name = f"{facts['circuit']}, " if facts["circuit"] else ""
    return (
        f"{describe_device(facts)}\n"
        f"circuit:  {name}{facts['variable_columns']} variable columns of {facts['rows']} rows\n"
        f"memory:   {-(-facts['planned_peak_bytes'] // 2**20):,} MiB at the plan's peak"
    )


def describe(error: BaseException) -> str:
    """Return the message of an error that ends the command."""
    return "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
