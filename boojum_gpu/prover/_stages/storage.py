"""What a setup and its proofs keep on the device. No choice changes a proof's bytes."""

from dataclasses import dataclass, replace

from boojum_gpu.prover._protocol.layout import Layout


@dataclass(frozen=True)
class Storage:
    """Every oracle has its coefficients and the top of its tree. The rest trades memory for time.

    ``setup_cosets`` counts the kept cosets of the quotient's domain, and ``setup_rows`` keeps the
    setup on the trace's own. ``codewords`` names the other oracles that keep their codeword. Those
    ``in_place`` turn their coefficients into each coset of the quotient, and back. What is
    ``on_host`` is uploaded whenever it is read: the "cells", and the "setup" itself.
    ``gate_sums`` keeps a few columns for each gate of low degree, which spare it most cosets.
    With ``small_groups`` the setup comes from the host in fewer columns at a time.
    """

    setup_cosets: int
    setup_rows: bool
    codewords: tuple[str, ...]
    in_place: tuple[str, ...] = ()
    on_host: tuple[str, ...] = ()
    gate_sums: bool = True
    small_groups: bool = False


def candidates(layout: Layout, keep_cosets: bool | None) -> list[Storage]:
    """List the choices from the fastest to the smallest.

    Each step gives up what saves the fewest NTTs for its memory. The setup's rows, and a coset
    beyond the codeword, save one for each column. A codeword's coset saves two: for the quotient
    and the queries. Not working in place saves one for every coset of the quotient,
    and an upload takes as long as dozens.
    """
    cosets = layout.vk.quotient_degree
    # A codeword that is larger than the quotient's domain would mostly go unread.
    fits = layout.vk.fri_lde_factor <= cosets
    in_codeword = min(layout.vk.fri_lde_factor, cosets)
    steps = [Storage(cosets, True, ("witness", "stage_2", "quotient") * fits)]

    def then(**changes: object) -> None:
        steps.append(replace(steps[-1], **changes))  # type: ignore[arg-type]

    then(setup_rows=False)
    for count in range(cosets - 1, 0, -1):
        then(setup_cosets=count)
    then(codewords=("stage_2", "quotient") * fits)
    then(setup_cosets=0)
    then(codewords=())
    for in_place in ("stage_2",), ("witness",), ("witness", "stage_2"):
        then(in_place=in_place)
    then(gate_sums=False)
    then(on_host=("cells",))
    then(on_host=("cells", "setup"))
    then(small_groups=True)
    if keep_cosets is not None:
        allowed = range(cosets, cosets + 1) if keep_cosets else range(in_codeword + 1)
        steps = [step for step in steps if step.setup_cosets in allowed]
    return [*dict.fromkeys(steps)]
