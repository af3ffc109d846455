"""The setup on the device: the cells' indexes, and the oracle of σ, constants and tables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boojum_gpu._device import tuning
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import trace
from boojum_gpu.commitment import commit_lazily
from boojum_gpu.fields import BF, VEF, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Evaluations, LazyLde
from boojum_gpu.prover._circuit.arrays import Indexes
from boojum_gpu.prover._protocol.constraints import column_shifts
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.openings import public_order
from boojum_gpu.prover._stages.storage import Storage
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_upload, u32, upload_scratch


class FixedArrays(NamedTuple):
    """A circuit's arrays, and the number of values that its cells read."""

    variables: Indexes
    witnesses: Indexes
    constants: Words
    tables: Words
    copies: Indexes
    value_count: int


class DeviceSetup:
    """Making one queues all its work. ``roots`` from an earlier one spare the hashing."""

    def __init__(
        self,
        layout: Layout,
        arrays: FixedArrays,
        storage: Storage,
        hasher: Hasher,
        roots: Words | None,
        stream: StreamLike,
    ) -> None:
        self.layout, self.storage, self.value_count = layout, storage, arrays.value_count
        self._cells: dict[str, Indexes | DeviceSlice] = {}
        for kind, cells in ("variables", arrays.variables), ("witnesses", arrays.witnesses):
            flat, stays = cells.ravel(), "cells" in storage.on_host
            self._cells[kind] = flat if stays else upload_scratch(u32, flat, stream)
        self.copies = upload_scratch(u32, arrays.copies.ravel(), stream)
        public = np.array([arrays.variables[at] for at in layout.vk.public_inputs_locations], "u4")
        twice = np.concatenate([public, public[public_order(layout)]])
        self.public_cells = upload_scratch(u32, twice, stream)  # in the key's order, and as claimed
        rows = Evaluations(self._columns(arrays, stream))
        self.polynomials = LazyLde(rows, stream, overwrite=not storage.setup_rows)
        del rows
        sizes = layout.vk.fri_lde_factor, layout.vk.cap_size
        self.commitment = commit_lazily(
            self.polynomials, *sizes, stream, hasher=hasher, subtree_roots=roots
        )
        for number in range(storage.setup_cosets):
            self.polynomials.keep(layout.coset(number), stream)
        if "setup" in storage.on_host:
            self.polynomials.offload(stream, small_groups=storage.small_groups)

    def cells(self, kind: str, stream: StreamLike, whole: bool = False) -> Iterator[DeviceSlice]:
        """Yield the indexes of the "variables" or the "witnesses", a few columns at a time.

        With ``whole``, those that are on the device come at once.
        """
        cells, step = self._cells[kind], max(tuning.current().cells_per_group, self.layout.rows)
        if whole and isinstance(cells, DeviceSlice):
            step += len(cells)
        for start in range(0, len(cells), step):
            group = cells[start : min(start + step, len(cells))]
            yield group if isinstance(group, DeviceSlice) else upload_scratch(u32, group, stream)

    def _columns(self, arrays: FixedArrays, stream: StreamLike) -> DeviceMatrix:
        layout, matrix = self.layout, new_matrix(self.layout, "setup", stream)
        groups = layout.groups(setup=matrix)
        shifts = upload_scratch(BF, column_shifts(layout.rows, len(arrays.variables)), stream)
        cells, sigmas = self.cells("variables", stream), groups["sigmas"].slice()
        trace.permutation_matrix_by_groups(cells, arrays.value_count, shifts, sigmas, stream)
        memory_upload(groups["constants"].slice(), arrays.constants, stream)
        padding = (0, 0), (0, layout.rows - arrays.tables.shape[1])
        memory_upload(groups["tables"].slice(), np.pad(arrays.tables, padding), stream)
        return matrix


def new_matrix(layout: Layout, oracle: str, stream: StreamLike) -> DeviceMatrix:
    """Allocate an oracle's columns, on the trace's rows."""
    cols, is_extension = layout.oracles[oracle]
    return DeviceMatrix(
        alloc_scratch(VEF if is_extension else BF, cols * layout.rows, stream), layout.rows
    )
