import dataclasses
import json

import pytest

from tests.boojum_gpu.prover import circuits


@pytest.fixture(scope="session")
def _small_files():
    circuit = circuits.small()
    parts = circuits.proved(circuit, dataclasses.replace(circuits.QUICK, merkle_tree_cap_size=1))
    return json.dumps([part.to_json() for part in parts])


@pytest.fixture
def files(_small_files):
    """A valid proof at security level 6, its key and its gates, as parsed JSON."""
    return json.loads(_small_files)
