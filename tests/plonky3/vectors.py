"""Plonky3's recorded answers. src/bin/vectors.rs describes them."""

import json
from pathlib import Path

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())
