//! Builds boojum's verifier from a gates file.

use crate::F;
use boojum::algebraic_props::poseidon2_parameters::*;
use boojum::cs::cs_builder::new_builder;
use boojum::cs::cs_builder_verifier::CsVerifierBuilder;
use boojum::cs::gates::*;
use boojum::cs::implementations::verifier::{VerificationKeyCircuitGeometry, Verifier};
use boojum::cs::traits::gate::GatePlacementStrategy::{self, *};
use boojum::field::goldilocks::GoldilocksExt2;
use boojum::implementations::poseidon2::Poseidon2Goldilocks;
use serde_json::Value;

type Parts = CsVerifierBuilder<F, GoldilocksExt2>;

pub fn own_columns(num_repetitions: usize) -> GatePlacementStrategy {
    UseSpecializedColumns { num_repetitions, share_constants: false }
}

/// A builder's type lists its gates. Only specialized ones are read from it later, so it is dropped.
fn allow(parts: Parts, name: &Value) -> Parts {
    macro_rules! gate {
        (bare $gate:ty) => {
            new_builder(parts).allow_gate::<$gate, ()>(UseGeneralPurposeColumns, (), ()).implementation
        };
        ($gate:ty $(, $param:expr)?) => {
            <$gate>::configure_builder(new_builder(parts), UseGeneralPurposeColumns $(, $param)?)
                .implementation
        };
    }
    match name.as_str().unwrap() {
        "boolean" => gate!(BooleanConstraintGate),
        "boolean:10" => gate!(BoundedBooleanConstraintGate, 10),
        "conditional_swap:1" => gate!(ConditionalSwapGate<1>),
        "conditional_swap:4" => gate!(ConditionalSwapGate<4>),
        "constants_allocator" => gate!(ConstantsAllocatorGate<F>),
        "dot_product:4" => gate!(DotProductGate<4>),
        "fma" => gate!(FmaGateInBaseFieldWithoutConstant<F>),
        "fma_ext" => gate!(FmaGateInExtensionWithoutConstant<F, GoldilocksExt2>),
        "nonlinearity:7" => gate!(SimpleNonlinearityGate<F, 7>),
        "nop" => gate!(NopGate),
        "parallel_selection:4" => gate!(ParallelSelectionGate<4>),
        "poseidon2_external_matrix" => {
            gate!(MatrixMultiplicationGate<F, 12, Poseidon2GoldilocksExternalMatrix>)
        }
        "poseidon2_flattened" => gate!(Poseidon2FlattenedGate<F, 8, 12, 4, Poseidon2Goldilocks>),
        "poseidon2_inner_matrix" => {
            gate!(MatrixMultiplicationGate<F, 12, Poseidon2GoldilocksInnerMatrix>)
        }
        "quadratic_combination:4" => gate!(bare QuadraticCombinationGate<4>),
        "reduction:3" => gate!(ReductionGate<F, 3>),
        "reduction:4" => gate!(ReductionGate<F, 4>),
        "reduction_by_powers:4" => gate!(bare ReductionByPowersGate<F, 4>),
        "selection" => gate!(SelectionGate),
        "u32_add" => gate!(bare U32AddGate),
        "u32_sub" => gate!(bare U32SubGate),
        "u32_tri_add" => gate!(U32TriAddCarryAsChunkGate),
        "u8x4_fma" => gate!(U8x4FMAGate),
        "uintx_add" => gate!(UIntXAddGate<32>),
        "zero_check" => gate!(ZeroCheckGate, false),
        "zero_check_witness" => gate!(ZeroCheckGate, true),
        other => panic!("this program lacks the gate {other}"),
    }
}

pub fn for_gates(
    key: &VerificationKeyCircuitGeometry,
    gates: &Value,
) -> Verifier<F, GoldilocksExt2> {
    let names = gates["gates"].as_array().unwrap();
    let start = new_builder(names.iter().fold(Parts::new_from_parameters(key.parameters), allow));
    macro_rules! finish {
        ($builder:expr) => {
            match gates["boolean_columns"].as_u64().unwrap() as usize {
                0 => $builder.build(()),
                count => {
                    BooleanConstraintGate::configure_builder($builder, own_columns(count)).build(())
                }
            }
        };
    }
    if key.lookup_parameters.lookup_is_allowed() {
        finish!(start.allow_lookup(key.lookup_parameters))
    } else {
        finish!(start)
    }
}
