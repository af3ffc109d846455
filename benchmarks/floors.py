"""A floor for each stage of a proof: the work that it must do, at the rates of our own rows.

docs/performance.md states the model. It holds for Poseidon2 over Goldilocks and about 2^20 rows,
which is what those rows measure.
"""

from collections import Counter
from functools import cache

from boojum_gpu.gates import Gate
from boojum_gpu.hashes import POSEIDON2
from boojum_gpu.prover._protocol.layout import Layout

WORD = 8  # the bytes of a value
# Each kind of work has the row that measures it, and the amount that this row does.
MEASURED_BY = {
    "uploaded bytes": ("upload-pinned", 2**28),
    "moved bytes": ("copy", 2 * WORD * 2**26),
    "transformed values": ("ntt-coset", 2**26),
    "leaf permutations": ("leaves", 2**21 * 128 // POSEIDON2.block_words),
    "nodes": ("tree", 2**21 - 16),
}
PRODUCTS_PER_MS = 1.57e9  # an H100's
# Its label and its σ, each times β, and two products in the extension.
PRODUCTS_PER_COPY = 2 + 2 + 2 * 3


@cache
def products_of(gate):
    """Count one repetition's products of two values, and those of its terms with powers of α."""
    columns = gate.variables, gate.witnesses, gate.constants
    steps = Gate.register(f"traced {gate.name}", gate.evaluate, *columns).formula.steps
    factors = (operands for kind, *operands in steps if kind == "*")
    return 2 * gate.terms + sum(all(steps[n][0] != "literal" for n in pair) for pair in factors)


def work(setup, witness):
    """Return the amount of each kind of work, by stage."""
    layout = Layout(setup.vk, setup.gates)
    rows, lde, degree = layout.rows, setup.vk.fri_lde_factor, setup.vk.quotient_degree
    width = {name: count * (1 + extended) for name, (count, extended) in layout.oracles.items()}
    variables = layout.columns["variables"]

    def read(columns):
        return Counter({"moved bytes": WORD * rows * columns})

    def transform(columns):
        return Counter({"transformed values": rows * columns})

    def tree(leaves, columns):
        blocks = -(-columns // POSEIDON2.block_words)
        return Counter({"leaf permutations": leaves * blocks, "nodes": leaves})

    def commit(oracle):
        return transform((1 + lde) * width[oracle]) + tree(lde * rows, width[oracle])

    copies = Counter(products=rows * variables * PRODUCTS_PER_COPY)
    gates = sum(g.gate.degree * g.repetitions * products_of(g.gate) for g in layout.gates)
    constraints = Counter(products=rows * gates + degree * copies["products"])
    other_cosets = transform(max(degree - lde, 0) * (width["witness"] + width["stage_2"]))
    return {
        "upload": {"uploaded bytes": witness.values.nbytes},
        "witness": commit("witness"),
        "copy permutation and lookups": copies + commit("stage_2"),
        "quotient": other_cosets + constraints + commit("quotient"),
        "evaluations": read(sum(width.values())),
        "DEEP": read(sum(width.values())) + transform(2 * lde),
        "FRI": tree(lde * rows // 7, 16),  # Each tree has an eighth of the leaves of the last.
    }


def floors_ms(stages, row_ms):
    """Turn a result of ``work`` into times. ``row_ms`` gives a row's, or None if it did not run.

    A stage that needs such a row is left out.
    """
    costs = {"products": 1 / PRODUCTS_PER_MS}
    costs |= {kind: ms / done for kind, (row, done) in MEASURED_BY.items() if (ms := row_ms(row))}
    return {
        stage: sum(amount * costs[kind] for kind, amount in amounts.items())
        for stage, amounts in stages.items()
        if amounts.keys() <= costs.keys()
    }
