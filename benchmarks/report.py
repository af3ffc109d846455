"""Turns the JSON of `make bench` into the tables of docs/performance.md, and into its charts.

Usage: python -m benchmarks.report RESULTS.json [MORE.json ...] [DOCS_FOLDER]

One side's results for a row replace those in an earlier file. If the files lack some rows, this
prints the tables of the others and leaves the page as it is.
"""

import sys
from pathlib import Path

from benchmarks import air_tables, charts, proof_tables, small_field_tables
from benchmarks.floors import MEASURED_BY
from benchmarks.results import digits, milliseconds, read_runs, span, table, times_of

# The groups that are timed beside boojum-cuda, with their cases.
ROWS = {
    "commit": "2^20 rows x 128 columns, LDE factor 2, cap 16",
    "leaves": "Poseidon2 leaves, 2^21 x 128",
    "tree": "nodes over 2^21 leaves, to a cap of 16",
    "tree-small": "the same over 2^12 leaves",
    "ntt-20": "NTT, 2^20 x 64, in place; all four modes",
    "ntt-coset": "the same on a coset",
    "ntt-10": "2^10 x 32,768",
    "ntt-12": "2^12 x 4096",
    "ntt-14": "2^14 x 4096",
    "ntt-16": "2^16 x 1024",
    "ntt-18": "2^18 x 256",
    "ntt-22": "2^22 x 16",
    "ntt-24": "2^24 x 4",
    "ntt-one": "2^20 x 1",
    "scan-u32": "inclusive sum, 2^26 `u32`",
    "scan-bf-sum": "sum, 2^26 `BF`",
    "scan-bf-product": "product, 2^26 `BF`",
    "scan-ef-sum": "sum, 2^26 extension values",
    "scan-ef-product": "product, 2^26 extension values, both ways",
    "batch-short": "that product in 256 segments of 2^8; wall time",
    "batch-streams": "the same with `MultiStream`",
    "batch-medium": "256 of 2^16; wall time",
    "batch-long": "16 of 2^20; wall time",
    "reduce-bf": "sum, 2^26 `BF`",
    "reduce-ef": "product, 2^26 extension values",
    "sort": "2^26 pairs of `u32`",
    "encode": "2^26 `u32` in runs of about 3",
    "mul-bf": "`mul` and `add`, 2^26 `BF`",
    "mul-ef": "`mul`, 2^26 `VEF`",
    "mul-repeating": "2^20 x 64 `BF`, times a scalar for each column",
    "fill": "`set_by_val`, 2^26 `BF`",
    "inv-bf": "`inv`, 2^26 `BF`; ours is batched, theirs element by element",
    "inv-ef": "the same for 2^26 `VEF`",
    "pow": "2^26 `BF` to the power 0xdeadbeef",
    "batch-inv-bf": "`batch_inv`, 2^26 `BF`; both sides are batched",
    "batch-inv-ef": "the same for 2^26 `VEF`",
    "bit-reverse": "2^20 x 64, in place",
    "powers": "`get_powers_by_val`, 2^24 `VEF`",
    "powers-w": "`get_powers_of_w`, 2^24",
    "fold": "2^24 outputs",
    "permutation": "2^20 x 128, 3 cells a variable, scattered",
    "f-g-chunk": "2^20 rows, 8 columns",
    "quotient-terms": "2^20 rows, 128 columns in groups of 8",
    "lookup-subargs": "2^20 rows, 8 lookups of width 3",
    "lookup-quotient": "the same shape",
    "deep": "2^20 rows, 269 `BF` and 33 `VEF` columns",
    "barycentric": "2^20 x 128 `BF` at an extension point",
    "gate-fma": "the FMA gate, 2^20 x 130",
    "gate-poseidon2": "the flattened Poseidon2 gate, 2^20 x 130",
    "poseidon": "leaves with the first Poseidon, 2^18 x 64",
    "bn254": "BN254 leaves, 2^18 x 64",
    "blake2s": "proof of work, 2^29 nonces without a hit",
}
# The groups that time a fused expression, with their cases and the label of the other variant.
FUSED_ROWS = {
    "fused-copy": ("a memory-bound expression", "copy"),
    "fused-quotient": ("the quotient of `examples/stark.py`", "hand-written"),
}
HOST_COMMIT_PARTS = "upload_ms", "device_ms"
HOST_GROUPS = (
    "launch",
    "call",
    "slice",
    "allocate",
    "upload",
    "import",
    "first-commit",
    "first-gate",
)
HOST_CASES = {
    "test_launch_beside_cupy[a stream]": "a kernel launch on a stream",
    "test_launch_beside_cupy[the default stream]": "a kernel launch on the default stream",
    "test_a_call_beside_cupy": "a call of an element-wise operation",
    "test_slicing": "taking a slice",
    "test_allocate_and_drop[alloc]": "making and dropping a `DeviceAllocation`",
    "test_allocate_and_drop[alloc_async]": "making and dropping a `DevicePoolAllocation`",
    "test_a_pageable_array_of_256_mib[memory_upload]": "`memory_upload` of 256 MiB, pageable",
    "test_a_pageable_array_of_256_mib[memory_copy]": "`memory_copy` of the same",
    "test_import_after_numpy": "`import boojum_gpu`, after NumPy",
    "test_first_commit_with_an_empty_cache": "a process's first `commit`, with an empty cache",
    "test_first_commit_with_a_warm_cache": "the same with its kernels in the cache",
    "test_the_largest_gate_with_an_empty_cache": "compiling the largest gate on its first use",
}
COPIED_BYTES = MEASURED_BY["moved bytes"][1]
REQUIRED = (
    *ROWS,
    *proof_tables.ROWS,
    *small_field_tables.ROWS,
    *small_field_tables.MEMORY_ROWS,
    "copy",
    "upload-pinned",
)
MARKER = "<!-- Written by benchmarks/report.py from here on. -->"


def label(result):
    """Return what tells a result from the others of its group."""
    info = result["extra_info"]
    text = info.get("label") or info.get("side") or result["param"] or result["name"]
    return text.removeprefix("test_").removeprefix(f"{result['group']}-")


def in_words(text):
    """Turn a test's name or id into plain words."""
    return text.removeprefix("test_").replace("_", " ").replace("[", ", ").removesuffix("]")


def speed_ups(results):
    """Return our speed-up over boojum-cuda in each case. Both sides list the cases alike."""
    pairs = zip(times_of("boojum-cuda", results), times_of("ours", results), strict=False)
    return [theirs / ours for theirs, ours in pairs]


def copied_per_ms(groups):
    """Return the bytes that the card reads and writes in a millisecond, if the run has a copy."""
    return COPIED_BYTES / milliseconds(groups["copy"][0]) if groups["copy"] else None


def device_section(card, groups):
    lines = [
        [
            name,
            case,
            span(times_of("ours", results)),
            span(times_of("boojum-cuda", results)),
            span(speed_ups(results)),
            span(times_of("CuPy", results)),
        ]
        for name, case in ROWS.items()
        if (results := groups[name])
    ]
    setting = f"On an {card}."
    if groups["copy"]:
        rate = copied_per_ms(groups) / 1e6
        setting = f"On an {card}, which copies at {rate:.0f} GB/s, reads and writes together."
        floors = [
            f"{digits(result['extra_info']['least_bytes'] / rate / 1e6)} ms for {name}"
            for name in ("gate-fma", "gate-poseidon2")
            for result in groups[name][:1]
        ]
        if floors:
            setting += f" At that rate the gates' columns alone take {', '.join(floors)}."
    head = ["Row", "Case", "Ours, ms", "boojum-cuda, ms", "Speed-up", "CuPy, ms"]
    picture = "![The speed-up of each row](performance.svg)"
    return lines and ["## Device time", setting, picture, table(head, lines)]


def host_commit_section(results):
    lines = []
    for result in results:
        ms, parts = milliseconds(result), [result["extra_info"][k] for k in HOST_COMMIT_PARTS]
        case = result["param"] or "the row `commit`, from a host array"
        lines.append(["commit-host", case, *map(digits, (ms, *parts, ms / max(parts)))])
    head = ["Row", "Case", "Wall time, ms", "Upload, ms", "Device time, ms", "Wall / the longer"]
    return lines and ["## Committing from the host", table(head, lines)]


def fused_section(groups):
    lines = []
    for name, (case, other) in FUSED_ROWS.items():
        times = {label(result): milliseconds(result) for result in groups[name]}
        for variant, ms in times.items():
            ratio = digits(times[other] / ms) if other in times else ""
            lines.append([name, case, in_words(variant), digits(ms), ratio])
    head = ["Row", "Case", "Variant", "ms", "Relative speed"]
    note = "The speed is relative to the variant that is not fused. Above 1 is faster."
    return lines and ["## Fused expressions", note, table(head, lines)]


def verifier_section(results):
    lines = [[in_words(label(result)), digits(milliseconds(result))] for result in results]
    note = "The verifier runs on the CPU, so these are wall times."
    return lines and ["## Verifying", note, table(["Case", "ms"], lines)]


def growth_section(groups):
    lines = [
        [
            name.removeprefix("growth-"),
            result["param"],
            digits(milliseconds(result)),
            digits(result["extra_info"]["peak_bytes"] / 2**20),
        ]
        for name, results in groups.items()
        if name and name.startswith("growth-")
        for result in results
    ]
    head = ["Operation", "Rows x columns", "ms", "Peak memory, MiB"]
    return lines and ["## Growth", table(head, lines)]


def host_section(groups):
    lines = [
        [
            HOST_CASES.get(result["name"], in_words(result["name"])),
            digits(milliseconds(result)),
            str(result["extra_info"].get("ratio", "")),
        ]
        for name in HOST_GROUPS
        for result in groups[name]
    ]
    head = ["Case", "ms", "Our time / CuPy's (below 1, ours is faster)"]
    return lines and ["## Host time", table(head, lines)]


def tables(card, groups):
    """Return the generated part of the page. A section without results is left out."""
    return "\n\n".join(
        [
            *proof_tables.sections(card, groups),
            *air_tables.section(card, groups),
            *device_section(card, groups),
            *small_field_tables.section(card, groups, copied_per_ms(groups)),
            *host_commit_section(groups["commit-host"]),
            *fused_section(groups),
            *verifier_section(groups["verify"]),
            *growth_section(groups),
            *host_section(groups),
        ]
    )


def main(arguments):
    paths, docs = list(arguments), Path(__file__).parents[1] / "docs"
    if paths and Path(paths[-1]).is_dir():
        docs = Path(paths.pop())
    if not paths:
        sys.exit(__doc__)
    card, groups = read_runs(paths)
    generated = tables(card, groups)
    if missing := [name for name in REQUIRED if not times_of("ours", groups[name])]:
        print(generated)
        sys.exit(f"The page is unchanged, because these rows are missing: {', '.join(missing)}")
    page = docs / "performance.md"
    kept = page.read_text("utf-8").partition(MARKER)[0]
    page.write_text(f"{kept}{MARKER}\n\n{generated}\n", "utf-8")
    gains = {name: min(found) for name in ROWS if (found := speed_ups(groups[name]))}
    (docs / "performance.svg").write_text(charts.speed_ups(gains), "utf-8")
    by_memory = charts.time_against_memory(*proof_tables.times_by_memory(groups))
    (docs / proof_tables.CHART).write_text(by_memory, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
