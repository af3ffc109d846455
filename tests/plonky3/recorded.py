"""Records what Plonky3 makes of some seeded AIRs, so that the tests need no Rust.

`make vectors-plonky3` runs this, which rewrites proofs.json.
"""

import hashlib
import json
from pathlib import Path

from tests.plonky3 import rust
from tests.plonky3.airs import random_case

PATH = Path(__file__).with_name("proofs.json")
# Each is a seed, and whether the proof is a batch's.
PLAIN = [*((seed, False) for seed in range(6)), *((seed, True) for seed in (0, 8, 12))]
HIDING = [(3, False), (7, True)]


def name_of(seed, is_batch):
    return f"{'batch' if is_batch else 'uni'}-{seed}"


def digests(as_json, as_postcard):
    return [hashlib.sha256(data).hexdigest() for data in (as_json, as_postcard)]


def load():
    return json.loads(PATH.read_text())


def main():
    recorded = {"plain": {}, "hiding": {}}
    for which in PLAIN:
        answer = rust.ask(random_case(*which), proves=True)
        files = answer["json"].encode(), bytes.fromhex(answer["postcard"])
        recorded["plain"][name_of(*which)] = digests(*files)
    for which in HIDING:  # These are random, so the whole proof is kept.
        answer = rust.ask(random_case(*which, hiding=True), proves=True)
        kept = {"postcard": answer["postcard"], "key": answer["commitment"], "airs": answer["airs"]}
        recorded["hiding"][name_of(*which)] = kept
    PATH.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
