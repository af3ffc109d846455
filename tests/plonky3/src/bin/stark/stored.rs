//! An AIR from its file, so that Plonky3 can prove whatever a test has written in Python.

use std::borrow::Cow;

use p3_air::symbolic::{AirLayout, SymbolicExpression};
use p3_air::{Air, AirBuilder, BaseAir};
use p3_field::Field;
use p3_lookup::{Count, InteractionBuilder, Kind, Lookup};
use p3_matrix::dense::RowMajorMatrix;
use serde::Deserialize;

/// Only with `LOOKUPS` does it need a builder that takes them.
#[derive(Clone, Deserialize)]
#[serde(bound = "")]
pub struct Stored<F: Field, const LOOKUPS: bool> {
    layout: AirLayout,
    constraints: Vec<SymbolicExpression<F>>,
    lookups: Vec<Lookup<F>>,
    preprocessed_trace: Option<Vec<F>>,
    periodic_columns: Vec<Vec<F>>,
    main_next_row_columns: Vec<usize>,
    preprocessed_next_row_columns: Vec<usize>,
    max_constraint_degree: Option<usize>,
}

impl<F: Field, const LOOKUPS: bool> BaseAir<F> for Stored<F, LOOKUPS> {
    fn width(&self) -> usize {
        self.layout.main_width
    }
    fn num_public_values(&self) -> usize {
        self.layout.num_public_values
    }
    fn preprocessed_width(&self) -> usize {
        self.layout.preprocessed_width
    }
    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        let values = self.preprocessed_trace.clone()?;
        Some(RowMajorMatrix::new(values, self.layout.preprocessed_width))
    }
    fn num_periodic_columns(&self) -> usize {
        self.layout.num_periodic_columns
    }
    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        Cow::Borrowed(&self.periodic_columns)
    }
    fn main_next_row_columns(&self) -> Vec<usize> {
        self.main_next_row_columns.clone()
    }
    fn preprocessed_next_row_columns(&self) -> Vec<usize> {
        self.preprocessed_next_row_columns.clone()
    }
    fn max_constraint_degree(&self) -> Option<usize> {
        self.max_constraint_degree
    }
}

fn resolve<AB: AirBuilder<F: Field>>(all: &[SymbolicExpression<AB::F>], b: &AB) -> Vec<AB::Expr> {
    all.iter().map(|expression| expression.resolve(b)).collect()
}

impl<AB: AirBuilder<F: Field>> Air<AB> for Stored<AB::F, false> {
    fn eval(&self, b: &mut AB) {
        resolve(&self.constraints, b).into_iter().for_each(|value| b.assert_zero(value));
    }
}

impl<AB: InteractionBuilder<F: Field>> Air<AB> for Stored<AB::F, true> {
    fn eval(&self, b: &mut AB) {
        resolve(&self.constraints, b).into_iter().for_each(|value| b.assert_zero(value));
        for lookup in &self.lookups {
            // The file has one weight for the lookup, so its first tuple carries that.
            let weights = std::iter::once(lookup.count_weight).chain(std::iter::repeat(0));
            let counts = resolve(&lookup.multiplicities, b).into_iter().zip(weights);
            let counts = counts.map(|(count, weight)| Count::bounded(count, weight));
            let tuples: Vec<_> =
                lookup.elements.iter().map(|tuple| resolve(tuple, b)).zip(counts).collect();
            match (&lookup.kind, &lookup.flags) {
                (Kind::Local, _) => b.push_local_interaction(tuples),
                (Kind::Global(bus), None) => {
                    tuples.into_iter().for_each(|(tuple, n)| b.push_interaction(bus, tuple, n))
                }
                (Kind::Global(bus), Some(flags)) => {
                    let branches = resolve(flags, b).into_iter().zip(tuples);
                    b.push_exclusive_interaction(bus, branches.map(|(f, (tuple, n))| (f, n, tuple)))
                }
            }
        }
    }
}
