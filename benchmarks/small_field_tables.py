"""The report's section on the 31-bit fields: beside the peers, and beside the card's copy rate."""

from benchmarks.results import digits, milliseconds, side_of, span, table, times_of

PEERS = {"OpenVM": "2.0.1", "SP1": "6.10.0", "sppark": "0.1.16"}
# Each row's case, and the ms on an H200 that stand in for a peer that the run has not timed.
ROWS = {
    "ntt31-20": ("NTT, 2^20 x 64, in place", {"OpenVM": 0.796, "sppark": 0.720}),
    "ntt31-16": ("2^16 x 1024", {"OpenVM": 0.557}),
    "ntt31-24": ("2^24 x 4", {"sppark": 0.821}),
    "leaves-babybear": ("Poseidon2 leaves, 2^21 x 128", {"OpenVM": 13.0}),
    "leaves-koalabear": ("the same", {"SP1": 10.1}),
    "commit-babybear": ("2^20 rows x 128 columns, LDE factor 2, cap 16", {"OpenVM": 20.6}),
    "commit-koalabear": ("the same", {"SP1": 23.9}),
}
# Each moves as many bytes as the row over Goldilocks whose name lacks the suffix.
SUFFIX = "-babybear"
MEMORY_ROWS = {
    "mul-bf-babybear": "`mul` and `add`, 2^27 values",
    "mul-ef-babybear": "`mul`, 2^26 vectorized extension values",
    "fill-babybear": "`set_by_val`, 2^27 values",
    "scan-bf-sum-babybear": "sum, 2^27 values",
    "scan-bf-product-babybear": "product, 2^27 values",
    "scan-ef-sum-babybear": "sum, 2^26 extension values",
    "scan-ef-product-babybear": "product, 2^26 extension values",
    "reduce-bf-babybear": "sum, 2^27 values",
    "reduce-ef-babybear": "product, 2^26 extension values",
    "bit-reverse-babybear": "2^20 x 128, in place",
}
METHOD = (
    "The speed-up is over the fastest peer. Our NTT is over BabyBear, in all four modes. The peers'"
    " is forward: OpenVM's from bit-reversed order, sppark's to bit-reversed order on three streams"
    " in a graph, and SP1's over KoalaBear in natural order. A peer's commitment is its own steps,"
    " from the inverse NTT to the cap, and OpenVM's has no coset shift. SP1's Poseidon2 has other"
    " constants than ours, but the same rounds."
)
STAND_IN = (
    "A time marked † is not of this run, where that peer was not built or failed. It is a fixed one"
    " from an H200."
)


def peer_time(peer, results, fixed):
    """Return the peer's ms, if it has any, and their cell."""
    for result in results:
        if side_of(result) == peer:
            ms, by_wall = milliseconds(result), result["extra_info"].get("wall_time")
            return ms, digits(ms) + (" (wall time)" if by_wall else "")
    return (fixed[peer], f"{digits(fixed[peer])} †") if peer in fixed else (None, "")


def beside_the_peers(groups):
    lines = []
    for name, (case, fixed) in ROWS.items():
        if groups[name]:
            ours = times_of("ours", groups[name])
            times, cells = zip(*(peer_time(p, groups[name], fixed) for p in PEERS), strict=True)
            best = min(filter(None, times))
            lines.append([name, case, span(ours), *cells, span([best / ms for ms in ours])])
    head = ["Row", "Case", "Ours, ms", *(f"{p} {v}, ms" for p, v in PEERS.items()), "Speed-up"]
    notes = [STAND_IN] if any("†" in cell for line in lines for cell in line) else []
    return lines and [METHOD, table(head, lines), *notes]


def beside_a_copy(groups, copied_per_ms):
    lines = []
    for name, case in MEMORY_ROWS.items():
        if results := groups[name]:
            rates = [r["extra_info"]["moved_bytes"] / milliseconds(r) for r in results]
            shares = [100 * rate / copied_per_ms for rate in rates] if copied_per_ms else []
            times = (times_of("ours", groups[row]) for row in (name, name.removesuffix(SUFFIX)))
            lines.append([name, case, *map(span, times), span(shares)])
    head = ["Row", "Case", "BabyBear, ms", "Goldilocks, ms", "BabyBear, % of the copy rate"]
    note = "In these rows both fields move the same bytes. Reads and writes count together."
    return lines and [note, table(head, lines)]


def section(card, groups, copied_per_ms):
    parts = [*beside_the_peers(groups), *beside_a_copy(groups, copied_per_ms)]
    return parts and ["## 31-bit fields", f"On an {card}.", *parts]
