"""Reads the JSON of benchmark runs, and formats its figures."""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path


def read_runs(paths):
    """Return the card that all runs were made on, and their results by group."""
    cards, groups = set(), defaultdict(list)
    for path in paths:
        run = json.loads(Path(path).read_text("utf-8"))
        if run["machine_info"]["backend"] != "cuda":
            sys.exit(f"{path} has CPU times, which say nothing of a GPU")
        cards.add(run["machine_info"]["card"])
        results = run["benchmarks"]
        for name, side in dict.fromkeys((result["group"], side_of(result)) for result in results):
            groups[name] = [result for result in groups[name] if side_of(result) != side]
        for result in results:
            groups[result["group"]].append(result)
    if len(cards) > 1:
        sys.exit(f"the runs are of different cards: {', '.join(sorted(cards))}")
    return cards.pop(), groups


def side_of(result):
    return result["extra_info"].get("side", "ours")


def times_of(side, results):
    return [milliseconds(result) for result in results if side_of(result) == side]


def milliseconds(result):
    return 1000 * result["stats"]["median"]


def digits(number):
    """Format a number with three significant digits, or with all that precede the point."""
    return f"{number:.{max(0, 2 - math.floor(math.log10(number)))}f}" if number else "0"


def span(numbers):
    """Format the range of some numbers, which is one number if both ends look alike."""
    ends = dict.fromkeys(map(digits, (min(numbers), max(numbers)))) if numbers else []
    return " to ".join(ends)


def table(head, lines):
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *lines))
