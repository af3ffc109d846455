"""The limits of a circuit. They also bound the work that a hostile key can cause."""

MOST_COLUMNS = 2048  # of each kind
MOST_GATES = 64
MOST_POINTS = 2**29  # rows times the LDE factor, and times the quotient degree
MOST_PUBLIC_INPUTS = 4096
