"""The report's section on proofs of AIRs."""

from benchmarks.results import digits, milliseconds, side_of, table

ROWS = {
    "air-keccak": "`p3-keccak-air` over BabyBear, 2^16 rows x 2633",
    "air-poseidon2": "`p3-poseidon2-air` over KoalaBear, 2^20 rows x 164",
}


def _by_side(results):
    return {side_of(r): r["extra_info"] | {"ms": milliseconds(r)} for r in results}


def beside_plonky3(groups):
    found = {name: sides for name in ROWS if "ours" in (sides := _by_side(groups[name]))}
    lines = []
    for name, sides in found.items():
        ours, theirs = sides["ours"], sides.get("Plonky3")
        rust = ["", ""]
        if theirs:
            rust = (
                f"{digits(theirs['ms'])} on {theirs['cores']} cores",
                digits(theirs["ms"] / ours["ms"]),
            )
        resident = ours["resident_ms"], ours["commit_ms"], ours["resident_ms"] / ours["commit_ms"]
        lines.append([name, ROWS[name], digits(ours["ms"]), *rust, *map(digits, resident)])
    head = ["Row", "Case", "Ours, ms", "Plonky3, ms", "Speed-up"]
    head += "Ours from the device, ms", "Its trace's commitment, ms", "Their ratio"
    times = [sides["ours"]["stages_ms"] for sides in found.values()]
    stages = [[stage, *(digits(own[stage]) for own in times)] for own in times[:1] for stage in own]
    return lines and [table(head, lines), table(["Stage", *(f"{n}, ms" for n in found)], stages)]


def growth(results):
    lines = [
        [
            f"2^{info['log_rows']}",
            "yes" if info["hiding"] else "no",
            *map(digits, (milliseconds(result), info["peak_bytes"] / 2**20)),
            *map(digits, (info["proof_bytes"] / 2**10, info["verify_ms"])),
        ]
        for result in results
        for info in [result["extra_info"]]
    ]
    head = ["Rows", "Hiding", "Proving, ms", "Peak memory, MiB", "Postcard, KiB", "Verifying, ms"]
    return lines and ["An AIR of 64 columns and degree 3 over BabyBear:", table(head, lines)]


def section(card, groups):
    parts = [*beside_plonky3(groups), *growth(groups["air-growth"])]
    return parts and ["## A proof of an AIR", f"Wall times on an {card}.", *parts]
