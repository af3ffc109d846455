"""The prover. ``rounds`` has the protocol, and ``prove`` checks the arguments and runs it."""
