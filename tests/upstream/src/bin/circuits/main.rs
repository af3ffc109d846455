//! Whole proofs with the originals. folder.rs describes the folder that each command works on.
#![allow(incomplete_features)]
#![feature(allocator_api, generic_const_exprs)]

mod export;
mod folder;
#[cfg(feature = "gpu")]
mod gpu;
mod verifier;

use boojum::algebraic_props::round_function::AbsorptionModeOverwrite;
use boojum::algebraic_props::sponge::GoldilocksPoseidon2Sponge;
use boojum::blake2::Blake2s256;
use boojum::cs::implementations::transcript::GoldilocksPoisedon2Transcript as Transcript;
use boojum::cs::implementations::{proof, verifier::VerificationKey};
use boojum::field::goldilocks::{GoldilocksExt2, GoldilocksField as F};
use folder::Folder;

type Hasher = GoldilocksPoseidon2Sponge<AbsorptionModeOverwrite>;
type Key = VerificationKey<F, Hasher>;
type Proof = proof::Proof<F, Hasher, GoldilocksExt2>;

const USAGE: &str = "circuits COMMAND FOLDER, where COMMAND is one of
  small, sha256   synthesise that circuit, and prove it on the CPU
  verify          check the proof
  shivini         prove the circuit on the GPU, and time that";

fn main() -> Result<(), &'static str> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, command, path] = &arguments[..] else { return Err(USAGE) };
    let folder = Folder(path.into());
    match command.as_str() {
        "small" => export::small(&folder),
        "sha256" => export::sha256(&folder),
        "verify" => {
            let (key, proof): (Key, Proof) = (folder.json("vk"), folder.json("proof"));
            let verifier = verifier::for_gates(&key.fixed_parameters, &folder.json("gates"));
            if !verifier.verify::<Hasher, Transcript, Blake2s256>((), &key, &proof) {
                return Err("the proof is invalid");
            }
        }
        #[cfg(feature = "gpu")]
        "shivini" => gpu::prove(&folder),
        _ => return Err(USAGE),
    }
    Ok(())
}
