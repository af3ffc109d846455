"""What the provers raise, beside the usual errors for bad arguments."""


class FormatError(ValueError):
    """A file or a JSON value does not have the format, or is past a limit."""


class WitnessError(ValueError):
    """The witness does not satisfy the circuit or the AIR.

    ``gate`` is a gate's name, an AIR's constraint as in "constraint 2", or "lookup". For an AIR's
    lookup, ``values`` is the tuple that does not balance.
    """

    row: int
    gate: str
    values: tuple[int, ...] = ()

    def __init__(self, row: int, gate: str, detail: str) -> None:
        super().__init__(row, gate, detail)
        self.row, self.gate = row, gate

    def __str__(self) -> str:
        return "the witness breaks {1} in row {0}: {2}".format(*self.args)
