"""Seeded random AIRs, with traces that satisfy them and configurations to prove them under."""

import random
from typing import Any, NamedTuple

import numpy as np

from boojum_gpu import air
from boojum_gpu.air import Air, Count, LookupBus, PermutationCheckBus, StarkConfig
from boojum_gpu.fields import BabyBear, KoalaBear

SQUARES, PAIRS = LookupBus("squares"), PermutationCheckBus("pairs")


class Case(NamedTuple):
    config: StarkConfig
    airs: list[Air]
    traces: list[Any]
    public_values: list[list[int]]
    is_batch: bool

    def prove(self, **options):
        if self.is_batch:
            return air.prove_batch(*self[:4], **options)
        return air.prove(self.config, *(each[0] for each in self[1:4]), **options)

    def verify(self, proof, **options):
        if self.is_batch:
            return air.verify_batch(self.config, self.airs, proof, self.public_values, **options)
        return air.verify(self.config, self.airs[0], proof, self.public_values[0], **options)

    def key(self):
        """Return the JSON of our commitment to the preprocessed columns, if there are any."""
        has_any = any(each.preprocessed_width for each in self.airs)
        return air.setup_preprocessed(self.config, self.airs).key.to_json() if has_any else None

    @property
    def proof_type(self):
        return air.BatchProof if self.is_batch else air.Proof


def _polynomial(rng, cells, degree, p):
    """Return a function of a list of so many cells, which works on integers and on values."""
    terms = [
        (rng.choice([1, -1, 2, rng.randrange(p)]), rng.choices(range(cells), k=factors))
        for factors in (degree, *(rng.randint(0, degree) for _ in range(rng.randint(0, 2))))
    ]

    def evaluate(values):
        total = 0
        for product, places in terms:
            for place in places:
                product = product * values[place]
            total = total + product
        return total

    return evaluate


class _Table:
    """Two free columns, one that follows from the row, and perhaps one from the row before."""

    def __init__(self, rng, field, rows):
        p, self.rows = field.ORDER, rows

        def words(*shape):
            return np.reshape([rng.randrange(p) for _ in range(np.prod(shape))], shape).tolist()

        periods = [2**k for k in range(rows.bit_length())]
        periodic = [words(rng.choice(periods)) for _ in range(rng.choice([0, 0, 1, 2]))]
        fixed = words(rows, rng.choice([1, 3])) if rng.random() < 0.4 else [[]] * rows
        self.has_next, self.has_fixed_next = rng.random() < 0.7, fixed[0] and rng.random() < 0.5
        factor = rng.randrange(p)
        known = [
            [factor, *(column[i % len(column)] for column in periodic), *fixed[i]]
            + (fixed[(i + 1) % rows] if self.has_fixed_next else [])
            for i in range(rows)
        ]
        degree = rng.choice([1, 2, 3, 3, 4, 6])
        self.derived = _polynomial(rng, len(known[0]) + 2, degree, p)
        self.step = _polynomial(rng, len(known[0]) + 4, rng.randint(1, degree), p)
        self.trace, state = [], rng.randrange(p)
        for cells in known:
            row = words(2)
            row += [self.derived(cells + row) % p, state]
            state = self.step(cells + row) % p
            self.trace.append(row)
        self.public_values = [factor, self.trace[0][3], self.trace[-1][2]]
        self.options = {
            "preprocessed_trace": fixed if fixed[0] else None,
            "periodic_columns": periodic,
            "main_next_row_columns": None if self.has_next else [],
            "preprocessed_next_row_columns": None if self.has_fixed_next else [],
            "max_constraint_degree": rng.choice([None, None, None, 5]),
        }
        self.lookups = []

    def append(self, rows, lookup):
        """Add columns, and a function of the builder and of those columns."""
        first = len(self.trace[0])
        self.trace = [[*row, *more] for row, more in zip(self.trace, rows, strict=True)]
        self.lookups.append((lookup, slice(first, len(self.trace[0]))))

    def constrain(self, b):
        known = [b.public_values[0], *b.periodic_values, *b.preprocessed_local]
        known += b.preprocessed_next if self.has_fixed_next else []
        b.assert_eq(b.local[2], self.derived([*known, *b.local[:2]]))
        b.when_first_row().assert_eq(b.local[3], b.public_values[1])
        if self.has_next:
            b.when_transition().assert_eq(b.next[3], self.step([*known, *b.local[:4]]))
        b.when_last_row().assert_eq(b.public_values[2], b.local[2])
        for lookup, columns in self.lookups:
            lookup(b, *b.local[columns])

    def air(self):
        return Air(self.constrain, len(self.trace[0]), 3, **self.options)


def _add_lookups(rng, tables):
    """Use each kind: a table between AIRs, an exclusive choice, and permutations within one."""
    owner = rng.choice(tables)
    uses = [0] * owner.rows

    def query(count):
        uses[key := rng.randrange(owner.rows)] += count
        return key

    for table in tables:
        rows = range(table.rows)
        for _ in range(rng.randint(0, 3)):
            counts = [rng.randint(0, 2) for _ in rows]
            table.append(
                [(n, key := query(n), key * key) for n in counts],
                lambda b, n, x, y: SQUARES.lookup_key(b, [x, y], Count.bounded(n, 2)),
            )
        if rng.random() < 0.4:
            flags = [rng.choice([(0, 0), (0, 1), (1, 0)]) for _ in rows]
            table.append(
                [(f, g, query(f), query(g)) for f, g in flags],
                lambda b, f, g, x, y: SQUARES.lookup_key_exclusive(
                    b, [(f, [x, x * x]), (g, [y, y * y])]
                ),
            )
        shuffled = rng.sample([row[:2] for row in table.trace], table.rows)
        if rng.random() < 0.4:
            table.append(
                shuffled,
                lambda b, x, _: b.push_local_interaction([([b.local[0]], 1), ([x], -1)]),
            )
        if rng.random() < 0.4:
            table.append(
                shuffled,
                lambda b, x, y: (
                    PAIRS.send(b, [*b.local[:2], 7], 1),
                    PAIRS.receive(b, [x, y, 7], 1),
                ),
            )
    owner.append(enumerate(uses), lambda b, x, n: SQUARES.table_entry(b, [x, x * x], n))


def random_case(seed, is_batch=False, hiding=False):
    rng = random.Random(seed)
    field, count = rng.choice([BabyBear, KoalaBear]), rng.randint(1, 3) if is_batch else 1
    log_rows = [rng.randint(5, 6) if hiding else rng.randint(0, 6) for _ in range(count)]
    log_blowup = rng.choice([1, 1, 2, 3])
    config = StarkConfig(
        field,
        hiding=hiding,
        log_blowup=log_blowup,
        log_final_poly_len=rng.choice([0, rng.randrange(max(min(log_rows), 1))]),
        max_log_arity=rng.randint(1, 4),
        num_queries=rng.randint(1, 8),
        cap_height=rng.randint(0, min(log_rows) + log_blowup if is_batch else 5),
        **{
            f"{stage}_proof_of_work_bits": rng.choice([0, 3])
            for stage in ("batch", "commit", "query", "ood", "lookup")
        },
    )
    tables = [_Table(rng, field, 2**log) for log in log_rows]
    if is_batch and rng.random() < 0.8:
        _add_lookups(rng, tables)
    airs, traces = [t.air() for t in tables], [np.array(t.trace, np.uint32) for t in tables]
    return Case(config, airs, traces, [t.public_values for t in tables], is_batch)
