//! Whole proofs with the originals. folder.rs describes the folder that each command works on.
#![allow(incomplete_features)]
#![feature(allocator_api, generic_const_exprs)]

mod export;
mod folder;
#[cfg(feature = "gpu")]
mod gpu;
mod suites;
mod verifier;

use boojum::cs::implementations::{proof, verifier::VerificationKey};
use boojum::field::goldilocks::{GoldilocksExt2, GoldilocksField as F};
use folder::Folder;
use suites::{Bn254, Goldilocks, Suite};

type Key<S> = VerificationKey<F, <S as Suite>::Hasher>;
type Proof<S> = proof::Proof<F, <S as Suite>::Hasher, GoldilocksExt2>;

const USAGE: &str = "circuits COMMAND FOLDER, where COMMAND is one of
  small, sha256   synthesise that circuit, and prove it on the CPU
  small-bn254     the same with the hashes over BN254, and a proof of work
  verify          check the proof
  verify-bn254    check a proof with the hashes over BN254
  shivini         prove the circuit on the GPU, and time that
  shivini-bn254   the same with the hashes over BN254";

fn verify<S: Suite>(folder: &Folder) -> Result<(), &'static str> {
    let (key, proof): (Key<S>, Proof<S>) = (folder.json("vk"), folder.json("proof"));
    let verifier = verifier::for_gates(&key.fixed_parameters, &folder.json("gates"));
    let is_valid = verifier.verify::<S::Hasher, S::Transcript, S::Work>((), &key, &proof);
    is_valid.then_some(()).ok_or("the proof is invalid")
}

fn main() -> Result<(), &'static str> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, command, path] = &arguments[..] else { return Err(USAGE) };
    let folder = Folder(path.into());
    match command.as_str() {
        "small" => export::small::<Goldilocks>(&folder, 0),
        // Up to 16 bits one thread searches, and so finds the smallest nonce, as we do.
        "small-bn254" => export::small::<Bn254>(&folder, 8),
        "sha256" => export::sha256(&folder),
        "verify" => verify::<Goldilocks>(&folder)?,
        "verify-bn254" => verify::<Bn254>(&folder)?,
        #[cfg(feature = "gpu")]
        "shivini" => gpu::prove::<Goldilocks>(&folder),
        #[cfg(feature = "gpu")]
        "shivini-bn254" => gpu::prove::<Bn254>(&folder),
        _ => return Err(USAGE),
    }
    Ok(())
}
