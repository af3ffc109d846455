"""The part of docs/performance.md that is about whole proofs."""

from benchmarks.floors import floors_ms
from benchmarks.results import digits, milliseconds, side_of, table, times_of

ROWS = {
    "prove-vm": "Era's main VM",
    "prove-leaf": "leaf 14",
    "prove-stream": "the main VM, for each of 16 witnesses in a row",
    "prove-vm-12": "the main VM in 12 GiB",
    "prove-vm-6": "the main VM in 6 GiB",
    "prove-compression-1": "compression 1",
    "prove-compression-2": "compression 2",
    "prove-wrapper-1": "compression 1 for the wrapper, with BN254",
}
RUNS = {"prove-stream": "`Setup.prove_each`", "prove-stream-command": "`boojum-gpu prove`"}
CARDS = {"prove-vm-3": "3 GiB", "prove-vm-6": "6 GiB", "prove-vm-12": "12 GiB"}
VARIANTS = {
    "prove-vm": "`as_boojum`",
    "prove-vm-degree": "with the degree proof",
    "prove-vm-counting": "without multiplicities",
    "prove-vm-pinned": "from pinned memory",
    **{name: f"in {card}" for name, card in reversed(CARDS.items())},
}
WITH_FLOORS = {"prove-vm": "Main VM", "prove-leaf": "Leaf"}
PEAKS = {
    "planned peak of memory": "planned_bytes",
    "measured peak": "used_bytes",
    "peak that the pool reserved": "peak_bytes",
}
CHART = "performance-memory.svg"


def best(side, results):
    """shivini may have run with two strategies, and a row of rates has several modes."""
    return min(times_of(side, results), default=None)


def ours(groups, names):
    """Return our figures for those of the rows that ran, each with its wall time as "ms"."""
    return {
        name: result["extra_info"] | {"ms": milliseconds(result)}
        for name in names
        for result in groups[name]
        if side_of(result) == "ours"
    }


def why_synthetic(groups):
    results = (result for name in ROWS | RUNS | VARIANTS for result in groups[name])
    return next(filter(None, (result["extra_info"]["synthetic"] for result in results)), None)


def cell(number):
    return digits(number) if number else ""


def device_ms(info):
    """A proof that could not be queued whole may still have waited for the host."""
    return "at most " * (not info["queued_whole"]) + digits(info["device_ms"])


def waiting(info):
    share = 100 * (1 - info["device_ms"] / info["after_upload_ms"])
    return "at least " * (not info["queued_whole"]) + f"{max(share, 0):.1f}"


def stage_names(infos):
    """List the stages of all, in the order of the proof that has the most."""
    stages = sorted((info["stages_ms"] for info in infos), key=len, reverse=True)
    return dict.fromkeys(name for times in stages for name in times)


def rows_section(card, groups):
    lines = []
    for name, info in ours(groups, ROWS).items():
        theirs = best("shivini", groups[name])
        times = digits(info["ms"]), cell(theirs), cell(theirs and theirs / info["ms"])
        alone = waiting(info) if name not in RUNS else ""
        lines.append([name, ROWS[name], *times, device_ms(info), alone])
    head = ["Row", "Case", "Ours, ms", "shivini, ms", "Speed-up"]
    head += "Our device time, ms", "Waiting for Python, %"
    setting = f"Wall times on an {card}."
    if reason := why_synthetic(groups):
        setting += f" **These are of a synthetic circuit, not of Era's**, since {reason}."
    picture = f"![The main VM's time against the card's free memory]({CHART})"
    return lines and ["## A whole proof", setting, table(head, lines), picture]


def run_section(groups):
    lines = []
    for name, info in ours(groups, RUNS).items():
        busy = "at most " * (not info["queued_whole"])
        busy += f"{100 * info['device_ms'] / info['ms']:.1f}"
        lines.append([RUNS[name], digits(info["ms"]), device_ms(info), busy])
    head = ["Through", "For each, ms", "Device time of one, ms", "GPU busy, %"]
    return lines and ["### A run of proofs", table(head, lines)]


def variants_section(groups):
    found = ours(groups, VARIANTS)
    infos = found.values()
    lines = [
        [f"{stage}, ms", *(cell(info["stages_ms"].get(stage)) for info in infos)]
        for stage in stage_names(infos)
    ]
    lines.append(["**all, wall time, ms**", *(f"**{digits(info['ms'])}**" for info in infos)])
    if plain := found.get("prove-vm"):
        more = [info["ms"] - plain["ms"] for info in infos][1:]
        changes = (f"{ms:+.1f} ms, {ms / plain['ms']:+.1%}" for ms in more)
        lines.append(["against `as_boojum`", "", *changes])
    lines += [
        ["device time, ms", *map(device_ms, infos)],
        ["waiting for Python, %", *map(waiting, infos)],
        *(
            [f"{name}, GiB", *(digits(info[key] / 2**30) for info in infos)]
            for name, key in PEAKS.items()
        ),
    ]
    head = ["", *(VARIANTS[name] for name in found)]
    return ["### The main VM in other ways", table(head, lines)] if found else []


def floors_section(groups):
    found, head, columns = ours(groups, WITH_FLOORS), ["Stage"], []
    for name, info in found.items():
        floors = floors_ms(info["work"], lambda row: best("ours", groups[row]))
        if len(floors) == len(info["work"]):
            floors["**all**"] = sum(floors.values())
        head += f"{WITH_FLOORS[name]}, ms", "Its floor, ms"
        columns += info["stages_ms"] | {"**all**": sum(info["stages_ms"].values())}, floors
    stages = [*stage_names(found.values()), "**all**"]
    lines = [[stage, *(cell(column.get(stage)) for column in columns)] for stage in stages]
    return ["### Each stage beside its floor", table(head, lines)] if found else []


def sections(card, groups):
    return [
        *rows_section(card, groups),
        *run_section(groups),
        *floors_section(groups),
        *variants_section(groups),
    ]


def times_by_memory(groups):
    """Return the chart's title, its cards, and each side's times on them."""
    cards = {name: f"{card} free" for name, card in CARDS.items()} | {"prove-vm": "the whole card"}
    circuit = "a synthetic circuit" if why_synthetic(groups) else "Era's main VM"
    sides = {
        label: [best(side, groups[name]) for name in cards]
        for label, side in (("boojum-gpu", "ours"), ("shivini", "shivini"))
    }
    return f"A proof of {circuit}, in ms", [*cards.values()], sides
