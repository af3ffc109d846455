//! Plonky3's own AIRs, with `new_benchmark`'s parameters: Keccak over BabyBear, and Poseidon2 over
//! KoalaBear with one permutation in a row.
//!
//! Usage: hash_airs keccak|poseidon2 LOG_ROWS FOLDER write|prove|verify [REPEATS]
//!
//! `write` makes `air.json`, and `trace.bin` with the rows as plain little-endian words. `prove`
//! prints the seconds of each proof, and makes `rust.bin`. `verify` checks `ours.bin`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use p3_baby_bear::BabyBear;
use p3_field::PrimeField32;
use p3_keccak_air::{KeccakAir, NUM_ROUNDS};
use p3_koala_bear::{
    GenericPoseidon2LinearLayersKoalaBear as Layers, KoalaBear,
    KOALABEAR_POSEIDON2_RC_16_EXTERNAL_FINAL as FINAL,
    KOALABEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL as INITIAL,
    KOALABEAR_POSEIDON2_RC_16_INTERNAL as INTERNAL,
};
use p3_poseidon2_air::{Poseidon2Air, RoundConstants};
use p3_uni_stark::{prove, verify, StarkConfig};
use plonky3::air_file::air_file;
use plonky3::{challenger, fri_parameters, fri_pcs, Extension};

macro_rules! run {
    ($F:ty, $air:expr, $hashes:expr, $args:expr) => {{
        let (air, folder) = ($air, Path::new(&$args[3]));
        let pcs = fri_pcs::<$F>(0, fri_parameters::<$F>(0));
        let config = StarkConfig::<_, Extension<$F>, _>::new(pcs, challenger::<$F>());
        match $args[4].as_str() {
            "write" => {
                fs::write(folder.join("air.json"), air_file::<$F, _>(&air)).unwrap();
                let words: Vec<$F> = air.generate_random_trace_rows($hashes, 0).values;
                let bytes: Vec<_> =
                    words.iter().map(|w| w.as_canonical_u32().to_le_bytes()).collect();
                fs::write(folder.join("trace.bin"), bytes.as_flattened()).unwrap();
            }
            "prove" => {
                for _ in 0..$args[5].parse().unwrap() {
                    // With room for its extension, as in Plonky3's own benchmarks.
                    let trace = air.generate_random_trace_rows($hashes, 1);
                    let start = Instant::now();
                    let proof = prove(&config, &air, trace, &[]).unwrap();
                    println!("{}", start.elapsed().as_secs_f64());
                    fs::write(folder.join("rust.bin"), postcard::to_allocvec(&proof).unwrap())
                        .unwrap();
                }
            }
            "verify" => {
                let proof = postcard::from_bytes(&fs::read(folder.join("ours.bin")).unwrap());
                verify(&config, &air, &proof.unwrap(), &[]).unwrap();
            }
            other => panic!("there is no action {other}"),
        }
    }};
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let rows = 1usize << args[2].parse::<u32>().unwrap();
    match args[1].as_str() {
        "keccak" => run!(BabyBear, KeccakAir {}, rows / NUM_ROUNDS, args),
        "poseidon2" => {
            let constants = RoundConstants::new(INITIAL, INTERNAL, FINAL);
            let air = Poseidon2Air::<KoalaBear, Layers, 16, 3, 0, 4, 20>::new(constants);
            run!(KoalaBear, air, rows, args)
        }
        other => panic!("there is no AIR {other}"),
    }
}
