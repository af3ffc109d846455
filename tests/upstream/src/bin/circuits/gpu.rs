//! Proves a folder's circuit with shivini, zkSync's GPU prover, and times that.

use crate::folder::{Folder, EMPTY};
use crate::suites::Suite;
use crate::{verifier, Key, Proof, F};
use boojum::cs::implementations::hints::{DenseVariablesCopyHint, DenseWitnessCopyHint};
use boojum::cs::implementations::polynomial::GenericPolynomial;
use boojum::cs::implementations::polynomial_storage::SetupBaseStorage;
use boojum::cs::implementations::verifier::VerificationKeyCircuitGeometry;
use boojum::cs::implementations::{prover::ProofConfig, witness::WitnessVec};
use boojum::cs::{Variable, Witness};
use boojum::field::{Field, U64Representable};
use boojum::worker::Worker;
use era_cudart::memory::memory_get_info;
use shivini::cs::{gpu_setup_and_vk_from_base_setup_vk_params_and_hints, GpuSetup};
use shivini::gpu_proof_config::GpuProofConfig;
use shivini::gpu_prove_from_external_witness_data as prove_automatically;
use shivini::gpu_prove_from_external_witness_data_with_cache_strategy as prove_with;
use shivini::PolynomialsCacheStrategy::CacheMonomialsAndFirstCoset;
use shivini::{CacheStrategy, CommitmentCacheStrategy, GPUPoWRunner, GpuTreeHasher};
use shivini::{ProverContext, ProverContextConfig};
use std::{alloc::Global, hash::Hash, sync::Arc, time::Instant};

/// What shivini's own compression chain uses in place of the automatic choice.
const FOR_COMPRESSION: CacheStrategy = CacheStrategy {
    setup_polynomials: CacheMonomialsAndFirstCoset,
    trace_polynomials: CacheMonomialsAndFirstCoset,
    other_polynomials: CacheMonomialsAndFirstCoset,
    commitment: CommitmentCacheStrategy::CacheCosetCaps,
};
/// Far more than its fastest strategy takes for any circuit here.
const AMPLE_BYTES: usize = 64 << 30;

/// The content of job.json.
#[derive(serde::Deserialize)]
struct Job {
    fixed_parameters: VerificationKeyCircuitGeometry,
    config: ProofConfig,
    for_compression: bool,
    /// The timed proofs stop at this number, or once they have taken these seconds together.
    proofs: usize,
    seconds: f64,
}

/// Writes its key, its last proof and the seconds of each timed one.
///
/// The first run in a folder keeps its setup in setup.bin, as operators do: making one may need
/// more memory than a proof.
pub fn prove<S: Suite>(folder: &Folder)
where
    S::Digest: Hash,
    S::Hasher: GpuTreeHasher<Output = S::Digest>,
    S::Work: GPUPoWRunner,
{
    let (job, worker): (Job, _) = (folder.json("job"), Worker::new());
    let fixed = job.fixed_parameters;
    let gates = GpuProofConfig::from_verifier(&verifier::for_gates(&fixed, &folder.json("gates")));
    let witness: WitnessVec<F> = folder.bincode("witness");
    let columns = (!folder.0.join("setup.bin").exists()).then(|| read_columns(folder, &fixed));

    let _context = context(fixed.domain_size as usize);
    let (setup, key): (GpuSetup<S::Hasher>, Key<S>) = match columns {
        None => folder.bincode("setup"),
        Some((base, variables, witnesses)) => {
            let made = gpu_setup_and_vk_from_base_setup_vk_params_and_hints::<S::Hasher, F>(
                base, fixed, variables, witnesses, &worker,
            )
            .unwrap();
            folder.write_bincode("setup", &made);
            made
        }
    };
    let timed_proof = || {
        let (fresh, config) = (witness.clone(), job.config.clone());
        let start = Instant::now();
        let made = if job.for_compression {
            prove_with::<S::Transcript, S::Hasher, S::Work, Global>(
                &gates,
                &fresh,
                config,
                &setup,
                &key,
                (),
                &worker,
                FOR_COMPRESSION,
            )
        } else {
            prove_automatically::<S::Transcript, S::Hasher, S::Work, Global>(
                &gates,
                &fresh,
                config,
                &setup,
                &key,
                (),
                &worker,
            )
        };
        (Proof::<S>::from(made.unwrap()), start.elapsed().as_secs_f64())
    };
    // The first proof chooses the strategy, loads the kernels and leaves the setup on the device.
    let (mut proof, mut seconds) = (timed_proof().0, Vec::new());
    while seconds.len() < job.proofs && seconds.iter().sum::<f64>() < job.seconds {
        let (next, time) = timed_proof();
        proof = next;
        seconds.push(time);
    }
    folder.write_json("vk", &key);
    folder.write_json("proof", &proof);
    folder.write_json("seconds", &seconds);
}

/// By default shivini takes all free memory but 64 MB, in which its kernels must then load. A large
/// card can spare them more.
fn context(rows: usize) -> ProverContext {
    let mut config = ProverContextConfig::default().with_smallest_supported_domain_size(rows);
    if memory_get_info().unwrap().0 > AMPLE_BYTES + (1 << 30) {
        config = config.with_maximum_device_allocation(AMPLE_BYTES);
    }
    ProverContext::create_with_config(config).unwrap()
}

fn read_columns(
    folder: &Folder,
    fixed: &VerificationKeyCircuitGeometry,
) -> (SetupBaseStorage<F, F>, DenseVariablesCopyHint, DenseWitnessCopyHint) {
    let rows = fixed.domain_size as usize;
    let polynomial =
        |storage: Vec<F>| Arc::new(GenericPolynomial { storage, _marker: Default::default() });
    let polynomials = |name| {
        let word = |bytes| F::from_u64_unchecked(u64::from_le_bytes(bytes));
        folder.columns(name, rows, word).into_iter().map(polynomial).collect()
    };
    macro_rules! cells {
        ($name:literal, $kind:ident, $from_index:ident) => {
            folder.columns($name, rows, |bytes| match u32::from_le_bytes(bytes) {
                EMPTY.. => $kind::placeholder(),
                index => $kind::$from_index(index.into()),
            })
        };
    }
    let variables =
        DenseVariablesCopyHint { maps: cells!("variables", Variable, from_variable_index) };
    let witnesses = DenseWitnessCopyHint { maps: cells!("witnesses", Witness, from_witness_index) };
    let base = SetupBaseStorage {
        // shivini makes these itself, and looks only at their number and length.
        copy_permutation_polys: vec![polynomial(vec![F::ZERO; rows]); variables.maps.len()],
        constant_columns: polynomials("constants"),
        lookup_tables_columns: polynomials("tables"),
        table_ids_column_idxes: fixed.table_ids_column_idxes.clone(),
        selectors_placement: fixed.selectors_placement.clone(),
    };
    (base, variables, witnesses)
}
