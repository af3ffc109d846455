"""Small AIRs that several test files share, so that their kernels compile once."""

import numpy as np

from boojum_gpu.air import Air, Count, LookupBus, StarkConfig
from boojum_gpu.fields import BabyBear

QUICK = {"num_queries": 2, "query_proof_of_work_bits": 4}
PLAIN = StarkConfig(BabyBear, hiding=False, **QUICK)
HIDING = StarkConfig(BabyBear, batch_proof_of_work_bits=3, **QUICK)


def fibonacci(b):
    b.when_transition().assert_eq(b.local[1], b.next[0])
    b.when_transition().assert_eq(b.local[0] + b.local[1], b.next[1])
    b.when_last_row().assert_eq(b.local[1], b.public_values[0])


FIBONACCI = Air(fibonacci, width=2, num_public_values=1)


def fibonacci_trace(rows, start=(0, 1)):
    """Return the trace and its public values."""
    trace = [start]
    while len(trace) < rows:
        trace.append((trace[-1][1], sum(trace[-1]) % BabyBear.ORDER))
    return np.array(trace, np.uint32), [trace[-1][1]]


BUS, TABLE_ROWS = LookupBus("squares"), 32


def _table(b):
    BUS.table_entry(b, b.preprocessed_local, b.local[0])


def _queries(b):
    b.assert_bool(b.local[2])
    BUS.lookup_key(b, b.local[:2], Count.bounded(b.local[2], 1))


SQUARES = [[x, x * x] for x in range(TABLE_ROWS)]
WITH_LOOKUPS = [Air(_table, 1, preprocessed_trace=SQUARES), Air(_queries, 3)]


def lookup_traces(rows=64):
    """Each row but the last looks up a square."""
    keys = np.arange(rows) ** 2 % TABLE_ROWS
    is_used = np.arange(rows) < rows - 1
    counts = np.bincount(keys[is_used], minlength=TABLE_ROWS)
    return [counts[:, None], np.stack([keys, keys * keys, is_used], 1)]


def _scaled(b):
    b.assert_eq(b.local[0] * b.preprocessed_local[1] + b.periodic_values[0], b.local[1])


SCALED = Air(_scaled, 2, preprocessed_trace=SQUARES, periodic_columns=[[5, -1]])
SCALED_TRACE = np.array([[7, 7 * x * x + (5, -1)[x % 2]] for x in range(TABLE_ROWS)])
