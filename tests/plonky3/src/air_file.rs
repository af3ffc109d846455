//! Writes the file that `Air.load` reads. `docs/air-files.md` shows this function.

use p3_air::symbolic::AirLayout;
use p3_air::Air;
use p3_field::PrimeField32;
use p3_lookup::{InteractionSymbolicBuilder, Lookups};

pub fn air_file<F: PrimeField32, A: Air<InteractionSymbolicBuilder<F>>>(air: &A) -> String {
    let layout = AirLayout::from_air(air);
    let symbolic = InteractionSymbolicBuilder::<F>::from_air(air, layout);
    assert!(symbolic.extension_constraints().is_empty() && air.public_boundary_io().is_empty());
    serde_json::json!({
        "format": "boojum-gpu air", "version": 1, "plonky3": "0.8.0", "field_order": F::ORDER_U32,
        "layout": layout,
        "constraints": symbolic.base_constraints(),
        "lookups": Lookups::<F>::from_air::<F, A>(air),
        "preprocessed_trace": air.preprocessed_trace().map(|matrix| matrix.values),
        "periodic_columns": air.periodic_columns(),
        "main_next_row_columns": air.main_next_row_columns(),
        "preprocessed_next_row_columns": air.preprocessed_next_row_columns(),
        "max_constraint_degree": air.max_constraint_degree(),
    })
    .to_string()
}
