//! Prints known answers from Plonky3 as JSON, one line for each case. `make vectors-plonky3` runs
//! it.
//!
//! The top-level keys are `BabyBear` and `KoalaBear`. A field element is its canonical integer, an
//! extension element its 4 coefficients from the lowest, a digest 8 elements, and a matrix a list
//! of rows. Inputs stand beside outputs. Each field has:
//!
//! - `constants`: `order`, `generator`, `w` of X^4 = w, and `roots`, where `roots[k]` has the
//!   order 2^k.
//! - `base`, `extension`: cases of `a`, `b`, `add`, `sub`, `mul`, `inverse` (of `a`; null for 0),
//!   `exponent` and `pow` (of `a`).
//! - `transforms`: cases of `matrix`, and of its columns `dft` and `idft`, in natural order. `lde`
//!   takes the columns as values on the subgroup, and has those on the coset of the generator that
//!   is 2^`log_blowup` times as large, with the rows in bit-reversed order.
//! - `permutation`, `sponge`: cases of `input` and `output`.
//! - `compression`: cases of `left`, `right` and `output`.
//! - `trees`: cases of `name`, `matrices` and `commitments`. A commitment has `cap_height`, `cap`
//!   and `openings`. An opening has `index`, `rows` in the order of the matrices, and `siblings`
//!   from the leaves up. Plonky3 has verified each opening.
//! - `uneven_trees`: the same, with heights that are no power of two.
//! - `refused_heights`: cases of `heights` that make no tree, and Plonky3's `error`.
//! - `pcs`: cases of `traces`, `log_blowup` and the `root` of `TwoAdicFriPcs::commit`.
//! - `challenger`: the operations on one challenger, in order, named by `op`. `observe` has
//!   `values`. `sample` and `sample_extension` have `result`. `sample_bits` has `bits` and
//!   `result`. `grind` has `bits` and the smallest `witness`. `check_witness` has `bits`, `witness`
//!   and `result`.

use p3_baby_bear::BabyBear;
use p3_challenger::{CanObserve, CanSample, CanSampleBits, GrindingChallenger};
use p3_commit::{Mmcs, Pcs};
use p3_dft::TwoAdicSubgroupDft;
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::{BasedVectorSpace, Field};
use p3_koala_bear::KoalaBear;
use p3_matrix::bitrev::BitReversibleMatrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_matrix::{Dimensions, Matrix};
use p3_symmetric::{CryptographicHasher, Permutation, PseudoCompressionFunction};
use plonky3::{Challenger, Dft, Extension, SmallField};
use serde_json::{json, Value};

/// The height and the width of a matrix.
type Shape = (usize, usize);

const TREES: [(&str, &[Shape]); 8] = [
    ("one matrix", &[(16, 11)]),
    ("one height", &[(8, 3), (8, 9), (8, 1)]),
    ("mixed heights", &[(8, 2), (32, 3), (16, 9), (32, 1), (8, 7)]),
    ("as high as the cap", &[(4, 5), (16, 2)]),
    ("shorter than the cap", &[(2, 3), (16, 2), (1, 10), (4, 1)]),
    ("the tallest as high as the cap", &[(4, 3)]),
    ("the tallest shorter than the cap", &[(1, 2), (2, 9)]),
    ("one row", &[(1, 5)]),
];
const UNEVEN_TREES: [(&str, &[Shape]); 2] =
    [("one matrix", &[(5, 3)]), ("mixed heights", &[(3, 2), (11, 1), (6, 3)])];
const REFUSED_HEIGHTS: [&[usize]; 3] = [&[8, 3], &[6, 5], &[11, 4]];

/// Draws inputs from a linear congruential sequence.
struct Inputs(u64);

impl Inputs {
    fn next<F: SmallField>(&mut self) -> F {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        F::from_u64(self.0 >> 32)
    }

    fn array<F: SmallField, const N: usize>(&mut self) -> [F; N] {
        std::array::from_fn(|_| self.next())
    }

    fn vector<F: SmallField>(&mut self, count: usize) -> Vec<F> {
        (0..count).map(|_| self.next()).collect()
    }

    /// Where there is room, the values end with 0, 1 and p - 1.
    fn matrix<F: SmallField>(&mut self, (height, width): Shape) -> RowMajorMatrix<F> {
        let mut values = self.vector(height * width);
        if let [_, _, .., zero, one, minus_one] = &mut values[..] {
            [*zero, *one, *minus_one] = [F::ZERO, F::ONE, F::NEG_ONE];
        }
        RowMajorMatrix::new(values, width)
    }
}

fn numbers<F: SmallField>(values: &[F]) -> Value {
    values.iter().map(F::as_canonical_u32).collect()
}

fn lists<F: SmallField>(lists: &[impl AsRef<[F]>]) -> Value {
    lists.iter().map(|list| numbers(list.as_ref())).collect()
}

fn rows<F: SmallField>(matrix: &RowMajorMatrix<F>) -> Value {
    matrix.values.chunks(matrix.width).map(numbers).collect()
}

fn coefficients<F: SmallField>(value: Extension<F>) -> Value {
    numbers::<F>(value.as_basis_coefficients_slice())
}

fn constants<F: SmallField>() -> Value {
    let roots: Vec<_> = (0..=F::TWO_ADICITY).map(F::two_adic_generator).collect();
    json!({
        "order": F::ORDER_U32,
        "generator": F::GENERATOR.as_canonical_u32(),
        "w": F::W.as_canonical_u32(),
        "roots": numbers(&roots),
    })
}

/// Pairs each value with itself, with the next and with the third after it.
fn arithmetic<T: Field>(values: &[T], order: u32, show: impl Fn(T) -> Value) -> Value {
    let exponents = [0, 1, 2, 7, order - 2, order - 1, order, 0xdeadbeef];
    let pairs = [0, 1, 3].iter().flat_map(|&step| values.iter().zip(&values[step..]));
    let case = |((&a, &b), &exponent): ((&T, &T), &u32)| {
        json!({
            "a": show(a),
            "b": show(b),
            "add": show(a + b),
            "sub": show(a - b),
            "mul": show(a * b),
            "inverse": a.try_inverse().map(&show),
            "exponent": exponent,
            "pow": show(a.exp_u64(exponent.into())),
        })
    };
    pairs.zip(exponents.iter().cycle()).map(case).collect()
}

fn base<F: SmallField>(inputs: &mut Inputs) -> Value {
    let edges = [F::ZERO, F::NEG_ONE, F::ONE, -F::TWO, F::ONE.halve(), F::from_u64(1 << 32)];
    let values = [&edges[..], &inputs.vector(5)].concat();
    arithmetic(&values, F::ORDER_U32, |value| value.as_canonical_u32().into())
}

fn extension<F: SmallField>(inputs: &mut Inputs) -> Value {
    let edges = [[0; 4], [-1; 4], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, -1], [-1, 0, 1, 0]];
    let random: [[F; 4]; 3] = std::array::from_fn(|_| inputs.array());
    let values: Vec<_> = (edges.map(|edge| edge.map(F::from_i8)).iter().chain(&random))
        .map(|value| Extension::<F>::from_basis_coefficients_fn(|i| value[i]))
        .collect();
    arithmetic(&values, F::ORDER_U32, coefficients)
}

fn transforms<F: SmallField>(inputs: &mut Inputs) -> Value {
    let dft = Dft::<F>::default();
    let case = |(shape, log_blowup)| {
        let matrix = inputs.matrix::<F>(shape);
        let lde = dft.coset_lde_batch(matrix.clone(), log_blowup, F::GENERATOR);
        json!({
            "matrix": rows(&matrix),
            "dft": rows(&dft.dft_batch(matrix.clone()).to_row_major_matrix()),
            "idft": rows(&dft.idft_batch(matrix)),
            "log_blowup": log_blowup,
            "lde": rows(&lde.bit_reverse_rows().to_row_major_matrix()),
        })
    };
    [((1, 2), 1), ((2, 1), 3), ((8, 3), 2), ((16, 2), 1), ((64, 1), 1)].map(case).into()
}

fn permutation<F: SmallField>(inputs: &mut Inputs) -> Value {
    let case = |input: [F; 16]| {
        let output = F::permutation().permute(input);
        json!({"input": numbers(&input), "output": numbers(&output)})
    };
    let counting = std::array::from_fn(F::from_usize);
    [counting, [F::ZERO; 16], [F::NEG_ONE; 16], inputs.array()].map(case).into()
}

fn sponge<F: SmallField>(inputs: &mut Inputs) -> Value {
    let case = |length| {
        let input = inputs.vector::<F>(length);
        let output: [F; 8] = plonky3::sponge::<F>().hash_slice(&input);
        json!({"input": numbers(&input), "output": numbers(&output)})
    };
    [0, 1, 7, 8, 9, 16, 21].map(case).into()
}

fn compression<F: SmallField>(inputs: &mut Inputs) -> Value {
    let case = |[left, right]: [[F; 8]; 2]| {
        let output = plonky3::compression::<F>().compress([left, right]);
        json!({"left": numbers(&left), "right": numbers(&right), "output": numbers(&output)})
    };
    [[[F::ZERO; 8], [F::NEG_ONE; 8]], [inputs.array(), inputs.array()]].map(case).into()
}

/// The cap over the matrices, with the openings of the last leaf and of one further in.
fn commitment<F: SmallField>(matrices: &[RowMajorMatrix<F>], cap_height: usize) -> Value {
    let trees = plonky3::trees::<F>(cap_height);
    let (cap, tree) = trees.commit(matrices.to_vec());
    let dimensions: Vec<_> = matrices.iter().map(Matrix::dimensions).collect();
    let height = trees.get_max_height(&tree);
    let mut indices = vec![height / 3, height - 1];
    indices.dedup();
    let open = |index| {
        let opening = trees.open_batch(index, &tree);
        trees.verify_batch(&cap, &dimensions, index, (&opening).into()).expect("a valid opening");
        json!({
            "index": index,
            "rows": lists(&opening.opened_values),
            "siblings": lists(&opening.opening_proof),
        })
    };
    let openings: Value = indices.into_iter().map(open).collect();
    json!({"cap_height": cap_height, "cap": lists(cap.roots()), "openings": openings})
}

fn trees<F: SmallField>(inputs: &mut Inputs, cases: &[(&str, &[Shape])]) -> Value {
    let case = |(name, shapes): &(&str, &[Shape])| {
        let matrices: Vec<_> = shapes.iter().map(|&shape| inputs.matrix::<F>(shape)).collect();
        json!({
            "name": name,
            "matrices": matrices.iter().map(rows).collect::<Value>(),
            "commitments": ([0, 2].map(|cap_height| commitment(&matrices, cap_height))),
        })
    };
    cases.iter().map(case).collect()
}

/// `commit` panics with the error that the verifier's side returns.
fn refused_heights<F: SmallField>() -> Value {
    let case = |heights: &[usize]| {
        let shapes: Vec<_> =
            heights.iter().map(|&height| Dimensions { width: 1, height }).collect();
        let error = plonky3::trees::<F>(0).proof_arity_schedule(&shapes).expect_err("a refusal");
        json!({"heights": heights, "error": error.to_string()})
    };
    REFUSED_HEIGHTS.map(case).into()
}

fn pcs<F: SmallField>(inputs: &mut Inputs) -> Value {
    let traces = [(4, 3), (16, 2), (1, 2), (8, 9), (16, 1)].map(|shape| inputs.matrix::<F>(shape));
    let on_subgroup = |trace: RowMajorMatrix<F>| {
        let log_height = trace.height().ilog2() as usize;
        (TwoAdicMultiplicativeCoset::new(F::ONE, log_height).expect("a subgroup"), trace)
    };
    let fri = plonky3::fri_parameters::<F>(0);
    let log_blowup = fri.log_blowup;
    let pcs = plonky3::fri_pcs::<F>(0, fri);
    let (cap, _) =
        Pcs::<Extension<F>, Challenger<F>>::commit(&pcs, traces.clone().map(on_subgroup))
            .expect("a commitment");
    json!([{
        "traces": traces.iter().map(rows).collect::<Value>(),
        "log_blowup": log_blowup,
        "root": numbers(&cap.roots()[0]),
    }])
}

#[derive(Clone, Copy)]
enum Step {
    Observe(usize),
    Sample,
    SampleExtension,
    SampleBits(usize),
    Grind(usize),
    /// Checks the smallest witness plus an offset.
    CheckWitness(usize, u32),
}

fn challenger<F: SmallField>(inputs: &mut Inputs) -> Value {
    use Step::*;
    let script: &[&[Step]] = &[
        // Nothing is absorbed yet.
        &[Sample, Sample],
        // The last extension element spans two permutations.
        &[Observe(1), Sample, SampleExtension, SampleExtension],
        // Observing nothing keeps the unread outputs.
        &[Observe(0), Sample],
        // A full rate is permuted at once, and sampling then needs no other permutation.
        &[Observe(8), Sample, Observe(16), SampleExtension, SampleExtension, Sample],
        &[Observe(7), Sample, Observe(9), Sample, Observe(3), Observe(5), Sample],
        &[Observe(21), SampleBits(0), SampleBits(1), SampleBits(13), SampleBits(30)],
        &[Grind(0), Sample, Observe(2), Grind(0), Sample],
        // The witness takes the first, a middle and the last place of the rate.
        &[Grind(1), Sample, Observe(3), Grind(8), Sample, Observe(7), Grind(6), Sample],
        &[Observe(8), Grind(10), SampleBits(20)],
        &[Observe(4), CheckWitness(7, 0), Sample, Observe(4), CheckWitness(7, 1), Sample],
        &[CheckWitness(0, 5), SampleExtension],
    ];
    let mut challenger = plonky3::challenger::<F>();
    let run = |step| match step {
        Observe(count) => {
            let values = inputs.vector::<F>(count);
            challenger.observe_slice(&values);
            json!({"op": "observe", "values": numbers(&values)})
        }
        Sample => {
            let result: F = challenger.sample();
            json!({"op": "sample", "result": result.as_canonical_u32()})
        }
        SampleExtension => {
            json!({"op": "sample_extension", "result": coefficients::<F>(challenger.sample())})
        }
        SampleBits(bits) => {
            json!({"op": "sample_bits", "bits": bits, "result": challenger.sample_bits(bits)})
        }
        Grind(bits) => {
            let witness = challenger.grind(bits).as_canonical_u32();
            json!({"op": "grind", "bits": bits, "witness": witness})
        }
        CheckWitness(bits, offset) => {
            let witness = challenger.clone().grind(bits) + F::from_u32(offset);
            json!({
                "op": "check_witness",
                "bits": bits,
                "witness": witness.as_canonical_u32(),
                "result": challenger.check_witness(bits, witness),
            })
        }
    };
    script.concat().into_iter().map(run).collect()
}

fn answers<F: SmallField>() -> String {
    let inputs = &mut Inputs(1 << 63);
    let sections = [
        ("constants", constants::<F>()),
        ("base", base::<F>(inputs)),
        ("extension", extension::<F>(inputs)),
        ("transforms", transforms::<F>(inputs)),
        ("permutation", permutation::<F>(inputs)),
        ("sponge", sponge::<F>(inputs)),
        ("compression", compression::<F>(inputs)),
        ("trees", trees::<F>(inputs, &TREES)),
        ("uneven_trees", trees::<F>(inputs, &UNEVEN_TREES)),
        ("refused_heights", refused_heights::<F>()),
        ("pcs", pcs::<F>(inputs)),
        ("challenger", challenger::<F>(inputs)),
    ];
    let section = |(name, value): (&str, Value)| match value {
        Value::Array(cases) => {
            let lines: Vec<_> = cases.iter().map(Value::to_string).collect();
            format!("\"{name}\": [\n{}\n]", lines.join(",\n"))
        }
        _ => format!("\"{name}\": {value}"),
    };
    format!("\"{}\": {{\n{}\n}}", F::NAME, sections.map(section).join(",\n"))
}

fn main() {
    println!("{{\n{},\n{}\n}}", answers::<BabyBear>(), answers::<KoalaBear>());
}
