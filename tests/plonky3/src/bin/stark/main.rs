//! Proves and verifies with Plonky3. Each line of stdin is a `Request`, and gets one line of JSON.
//!
//! With `traces` the answer has a proof as `json` and as `postcard`, its preprocessed `commitment`,
//! and the `airs` as `air_file` writes them. It always has `verdicts`: whether each of `proofs` is
//! read and accepted.

mod stored;

use p3_baby_bear::BabyBear;
use p3_batch_stark::{prove_batch, verify_batch, ProverData, StarkInstance};
use p3_commit::ExtensionMmcs;
use p3_field::{Field, PrimeCharacteristicRing};
use p3_fri::{FriParameters, HidingFriPcs};
use p3_koala_bear::KoalaBear;
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeHidingMmcs;
use p3_uni_stark::{
    prove_with_preprocessed, setup_preprocessed, verify_with_preprocessed, StarkConfig,
};
use plonky3::air_file::air_file;
use plonky3::{challenger, compression, fri_pcs, sponge, trees, Dft, Extension, SmallField};
use rand::rngs::StdRng;
use rand::SeedableRng;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json, Value};
use stored::Stored;

/// The members of Python's `StarkConfig`.
#[derive(Deserialize)]
struct Config {
    field: String,
    hiding: bool,
    log_blowup: usize,
    log_final_poly_len: usize,
    max_log_arity: usize,
    num_queries: usize,
    batch_proof_of_work_bits: usize,
    commit_proof_of_work_bits: usize,
    query_proof_of_work_bits: usize,
    cap_height: usize,
    ood_proof_of_work_bits: usize,
    lookup_proof_of_work_bits: usize,
}

impl Config {
    fn fri<M>(&self, mmcs: M) -> FriParameters<M> {
        FriParameters {
            log_blowup: self.log_blowup,
            log_final_poly_len: self.log_final_poly_len,
            max_log_arity: self.max_log_arity,
            num_queries: self.num_queries,
            batch_proof_of_work_bits: self.batch_proof_of_work_bits,
            commit_proof_of_work_bits: self.commit_proof_of_work_bits,
            query_proof_of_work_bits: self.query_proof_of_work_bits,
            mmcs,
        }
    }
}

/// Traces and public values are plain integers. A `commitment` replaces the preprocessed one.
#[derive(Deserialize)]
struct Request {
    config: Config,
    is_batch: bool,
    airs: Value,
    log_rows: Vec<usize>,
    public_values: Vec<Vec<u32>>,
    traces: Option<Vec<Vec<u32>>>,
    commitment: Option<Value>,
    proofs: Vec<Value>,
}

fn elements<F: PrimeCharacteristicRing>(lists: &[Vec<u32>]) -> Vec<Vec<F>> {
    lists.iter().map(|list| list.iter().map(|&n| F::from_u32(n)).collect()).collect()
}

fn in_both_formats(proof: &impl Serialize) -> Value {
    let bytes = postcard::to_allocvec(proof).unwrap();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    json!({"json": serde_json::to_string(proof).unwrap(), "postcard": hex})
}

fn verdicts<P: DeserializeOwned>(proofs: &[Value], accepts: impl Fn(&P) -> bool) -> Value {
    let verdict = |proof: &Value| from_value(proof.clone()).is_ok_and(|proof| accepts(&proof));
    proofs.iter().map(verdict).collect()
}

/// A macro, since a function would have to repeat all the bounds of both provers.
macro_rules! answer_with {
    ($F:ty, $pcs:expr, $request:expr) => {{
        let request: &Request = $request;
        let config = StarkConfig::<_, Extension<$F>, _>::new($pcs, challenger::<$F>())
            .with_ood_proof_of_work_bits(request.config.ood_proof_of_work_bits)
            .with_lookup_proof_of_work_bits(request.config.lookup_proof_of_work_bits);
        let airs: Vec<Stored<$F, true>> = from_value(request.airs.clone()).unwrap();
        let publics = elements::<$F>(&request.public_values);
        let traces = request.traces.as_ref().map(|traces| {
            let sized = elements::<$F>(traces).into_iter().zip(&request.log_rows);
            let matrix = |(words, log): (Vec<$F>, &usize)| {
                let width = words.len() >> log;
                RowMajorMatrix::new(words, width)
            };
            sized.map(matrix).collect::<Vec<_>>()
        });
        let mut answer = json!({});
        if request.is_batch {
            let zk = request.config.hiding as usize;
            let bits: Vec<_> = request.log_rows.iter().map(|log| log + zk).collect();
            let mut data = ProverData::from_airs_and_degrees(&config, &airs, &bits).unwrap();
            if let Some(traces) = &traces {
                let traces: Vec<_> = traces.iter().collect();
                let instances = StarkInstance::new_multiple(&airs, &traces, &publics);
                answer = in_both_formats(&prove_batch(&config, &instances, &data).unwrap());
            }
            if let Some(fixed) = &mut data.common.preprocessed {
                answer["commitment"] = json!(fixed.commitment);
                if let Some(given) = &request.commitment {
                    fixed.commitment = from_value(given.clone()).unwrap();
                }
            }
            answer["verdicts"] = verdicts(&request.proofs, |proof| {
                verify_batch(&config, &airs, proof, &publics, &data.common).is_ok()
            });
        } else {
            let air: Stored<$F, false> = from_value(request.airs[0].clone()).unwrap();
            let (data, mut key) =
                setup_preprocessed(&config, &air, request.log_rows[0]).unwrap().unzip();
            if let Some(traces) = &traces {
                let trace = traces[0].clone();
                let proof =
                    prove_with_preprocessed(&config, &air, trace, &publics[0], data.as_ref());
                answer = in_both_formats(&proof.unwrap());
            }
            if let Some(key) = &mut key {
                answer["commitment"] = json!(key.commitment);
                if let Some(given) = &request.commitment {
                    key.commitment = from_value(given.clone()).unwrap();
                }
            }
            answer["verdicts"] = verdicts(&request.proofs, |proof| {
                verify_with_preprocessed(&config, &air, proof, &publics[0], key.as_ref()).is_ok()
            });
        }
        if traces.is_some() {
            answer["airs"] = airs.iter().map(air_file::<$F, _>).collect();
        }
        answer
    }};
}

macro_rules! answer_over {
    ($F:ty, $request:expr) => {{
        let (config, seeded) = (&$request.config, StdRng::seed_from_u64);
        if config.hiding {
            type Packing = <$F as Field>::Packing;
            let salted = MerkleTreeHidingMmcs::<Packing, Packing, _, _, _, 2, 8, 4>::new(
                sponge::<$F>(),
                compression::<$F>(),
                config.cap_height,
                seeded(1),
            );
            let fri = config.fri(ExtensionMmcs::<$F, Extension<$F>, _>::new(salted.clone()));
            let pcs = HidingFriPcs::<$F, _, _, _, _>::new(
                Dft::<$F>::default(),
                salted,
                fri,
                4,
                seeded(2),
            );
            answer_with!($F, pcs, $request)
        } else {
            let fri = config.fri(ExtensionMmcs::new(trees::<$F>(config.cap_height)));
            answer_with!($F, fri_pcs::<$F>(config.cap_height, fri), $request)
        }
    }};
}

fn main() {
    for line in std::io::stdin().lines() {
        let request: Request = serde_json::from_str(&line.unwrap()).unwrap();
        let answer = match request.config.field.as_str() {
            BabyBear::NAME => answer_over!(BabyBear, &request),
            KoalaBear::NAME => answer_over!(KoalaBear, &request),
            other => panic!("there is no field {other}"),
        };
        println!("{answer}");
    }
}
