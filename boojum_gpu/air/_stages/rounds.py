"""The protocol from the prover's side. It only queues work, so that it can be recorded.

1. Commit to the traces.
2. Draw α and β, and commit to the lookups' columns.
3. Draw a challenge that folds each AIR's constraints, and commit to the chunks of the quotients.
4. Draw ζ, and open every column there.
"""

from collections.abc import Callable, Sequence
from typing import Any

from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives.powers import first_powers
from boojum_gpu.air._stages.channel import Channel
from boojum_gpu.air._stages.columns import (
    Fixed,
    commit_preprocessed,
    periodic_columns,
    selectors_like,
)
from boojum_gpu.air._stages.committer import Committed, Committer
from boojum_gpu.air._stages.lookups import permutation_trace
from boojum_gpu.air._stages.openings import queue_openings
from boojum_gpu.air._stages.quotient import extend_chunks, fold_constraints, on_quotient_domain
from boojum_gpu.air._v0_8.seeds import seeds_of
from boojum_gpu.air._v0_8.statement import Statement
from boojum_gpu.hashes import Randomness
from boojum_gpu.poly import Coefficients, Evaluations, queue_evaluate
from cudart_py import DeviceSlice, StreamLike


class Rounds:
    """``run`` leaves the proof's words in ``channel``, and ``check`` tells if they are valid."""

    def __init__(self, statement: Statement, key: DeviceSlice | None, stream: StreamLike) -> None:
        """``key`` is that of the ``Randomness`` with which a proof hides."""
        self._statement, self._stream = statement, stream
        self._committer = Committer(statement, None if key is None else Randomness(key), stream)
        self.channel = Channel(statement.config, stream)
        self._trees: dict[str, Committed] = {}
        # For each table, the inputs of its constraints: on the trace's rows, and the same in all.
        self._columns: list[dict[str, Evaluations]] = [{} for _ in statement.tables]
        self._scalars: list[dict[str, Any]] = [{} for _ in statement.tables]

    def run(
        self,
        traces: Sequence[Evaluations],
        public_values: DeviceSlice,
        fixed: Fixed | None,
        on_stage: Callable[[str], object],
    ) -> None:
        statement, channel, stream = self._statement, self.channel, self._stream
        if fixed is None and "preprocessed" in statement.trees:
            on_stage("preprocessed")
            fixed = commit_preprocessed(statement, stream)
        on_stage("trace")
        self._commit_traces(traces, public_values, fixed)
        if "permutation" in statement.trees:
            on_stage("lookups")
            self._commit_lookups()
        on_stage("quotient")
        self._commit_quotients()
        channel.grind("ood")
        zeta = self._zeta = channel.challenge()
        queue_openings(statement, self._trees, zeta, channel, self._committer, stream, on_stage)
        self._trees.clear()

    def check(self) -> tuple[DeviceSlice, list[Evaluations]]:
        """Return each table's residual, which is 0 in the rows that hold, after its value at ζ."""
        tables = zip(self._statement.tables, self._columns, self._scalars, strict=True)
        residuals = [fold_constraints(*table, self._stream) for table in tables]
        return queue_evaluate([(x, self._zeta) for x in residuals], self._stream), residuals

    def _send(self, tree: str, committed: Committed) -> None:
        self._trees[tree] = committed
        self.channel.send_cap(tree, committed)

    def _commit_traces(
        self, traces: Sequence[Evaluations], public_values: DeviceSlice, fixed: Fixed | None
    ) -> None:
        statement, stream, transcript = self._statement, self._stream, self.channel.transcript
        committed = self._committer.commit_traces(traces)
        transcript.absorb(seeds_of(statement).stark)
        self._send("trace", committed)
        caps = [fixed.committed.tree.queue_cap(stream)] if fixed else []
        for words in statement.after_the_trace(caps, [public_values] if len(public_values) else []):
            transcript.queue_absorb(words, stream)
        if fixed:
            self._trees["preprocessed"] = fixed.committed
        for number, (table, trace) in enumerate(zip(statement.tables, traces, strict=True)):
            columns = self._columns[number]
            columns |= {"trace": trace, "selectors": selectors_like(trace, table.rows, stream)}
            if fixed and number in fixed.traces:
                columns["preprocessed"] = fixed.traces[number]
            if table.air.periodic_columns:
                columns["periodic_values"] = periodic_columns(table, trace.field, stream)
            if table.air.num_public_values:
                own, public_values = public_values.split_at(table.air.num_public_values)
                self._scalars[number]["public_values"] = DeviceMatrix(own, 1)

    def _powers(self, challenge: DeviceSlice, count: int) -> DeviceMatrix:
        """Return them as one row, which a fused function takes as scalars."""
        return DeviceMatrix(
            first_powers(challenge, count, self._stream, self._statement.config.field), 1
        )

    def _commit_lookups(self) -> None:
        statement, channel, traces, terminals = self._statement, self.channel, [], {}
        channel.grind("lookup")
        alpha = DeviceMatrix(channel.challenge(), 1)
        beta = self._powers(channel.challenge(), statement.longest_tuple + 1)
        for number in (matrix.table for matrix in statement.trees["permutation"]):
            table, columns, scalars = (
                statement.tables[number],
                self._columns[number],
                self._scalars[number],
            )
            scalars |= {"alpha": alpha, "beta": beta}
            trace, terminals[number] = permutation_trace(table, columns, scalars, self._stream)
            columns["permutation"], scalars["terminal"] = trace, DeviceMatrix(terminals[number], 1)
            traces.append(trace.as_base(self._stream))
        self._send("permutation", self._committer.commit_traces(traces))
        for number, terminal in terminals.items():
            channel.send(("terminal", number), terminal)

    def _commit_quotients(self) -> None:
        statement, committer, stream = self._statement, self._committer, self._stream
        challenge, chunks = self.channel.challenge(), []
        for number, table in enumerate(statement.tables):
            columns, scalars = self._columns[number], self._scalars[number]
            scalars["weights"] = self._powers(challenge, max(len(table.constraints.results), 1))
            codewords = {
                tree: self._trees[tree].codewords[i][: matrix.width]
                for tree in columns
                if tree in self._trees
                for i, matrix in enumerate(statement.trees[tree])
                if matrix.table == number
            }
            columns = on_quotient_domain(table, codewords, columns.get("periodic_values"), stream)
            quotient = fold_constraints(table, columns, scalars, stream)
            del columns
            chunks += extend_chunks(table, quotient, committer, statement.config.hiding, stream)
        self._send("quotient", committer.commit(chunks))
        if statement.config.hiding:  # a random polynomial, which masks the sum that FRI folds
            sizes = [(m.columns, m.height // committer.blowup) for m in statement.trees["random"]]
            random = (
                DeviceMatrix(committer.random_words(cols * rows), rows) for cols, rows in sizes
            )
            extended = [Coefficients(matrix).lde(committer.blowup, stream) for matrix in random]
            self._send("random", committer.commit(extended))
