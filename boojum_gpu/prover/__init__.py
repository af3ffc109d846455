"""boojum's proof system: circuits, setup, proving and verifying, with Rust's values and files.

It is PLONK with LogUp lookups and FRI, written on the public blocks ``expr``, ``poly``,
``commitment``, ``hashes`` and ``fri``. Start reading at ``_stages/prove.py``.
"""

from boojum_gpu._formats.errors import FormatError, WitnessError
from boojum_gpu._formats.sizes import parse_size
from boojum_gpu.fri import VerificationError
from boojum_gpu.hashes import BN254, GOLDILOCKS, Suite
from boojum_gpu.prover._circuit.builder import CircuitBuilder
from boojum_gpu.prover._circuit.check import check
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._circuit.draft import Table
from boojum_gpu.prover._circuit.example import example_circuit
from boojum_gpu.prover._circuit.key import blank_key
from boojum_gpu.prover._circuit.shivini import ShiviniSetup
from boojum_gpu.prover._circuit.variables import Variables
from boojum_gpu.prover._circuit.witness import Witness
from boojum_gpu.prover._protocol.boojum_file import Variant
from boojum_gpu.prover._protocol.formats import refuse_circuit_file
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.geometry import Geometry
from boojum_gpu.prover._protocol.key import GateDescription, VerificationKey
from boojum_gpu.prover._protocol.proof import DegreeProof, DegreeQuery, Proof, ProofConfig, Query
from boojum_gpu.prover._stages.pending import PendingProof
from boojum_gpu.prover._stages.plan import Plan, plans
from boojum_gpu.prover._stages.setup import Setup, prove, setup
from boojum_gpu.prover._stages.storage import Storage
from boojum_gpu.prover._verifier import verify
from cudart_py.library import name_publicly

__all__ = [
    "BN254",
    "GOLDILOCKS",
    "Circuit",
    "CircuitBuilder",
    "DegreeProof",
    "DegreeQuery",
    "FormatError",
    "GateDescription",
    "GateSet",
    "Geometry",
    "PendingProof",
    "Plan",
    "Proof",
    "ProofConfig",
    "Query",
    "Setup",
    "ShiviniSetup",
    "Storage",
    "Suite",
    "Table",
    "Variables",
    "Variant",
    "VerificationError",
    "VerificationKey",
    "Witness",
    "WitnessError",
    "blank_key",
    "check",
    "example_circuit",
    "parse_size",
    "plans",
    "prove",
    "refuse_circuit_file",
    "setup",
    "verify",
]
name_publicly(__name__)
