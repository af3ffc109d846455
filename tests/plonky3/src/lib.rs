//! Plonky3's usual configuration, over BabyBear and KoalaBear.

pub mod air_file;

use p3_baby_bear::{default_babybear_poseidon2_16, BabyBear, Poseidon2BabyBear};
use p3_challenger::DuplexChallenger;
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2DitParallel;
use p3_field::extension::{BinomialExtensionField, BinomiallyExtendable};
use p3_field::{Field, PrimeField32, TwoAdicField};
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_koala_bear::{default_koalabear_poseidon2_16, KoalaBear, Poseidon2KoalaBear};
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{CryptographicPermutation, PaddingFreeSponge, TruncatedPermutation};

/// A 31-bit field with its default Poseidon2 of width 16.
pub trait SmallField: PrimeField32 + TwoAdicField + BinomiallyExtendable<4> {
    type Permutation: CryptographicPermutation<[Self; 16]>
        + CryptographicPermutation<[Self::Packing; 16]>;
    const NAME: &'static str;

    fn permutation() -> Self::Permutation;
}

impl SmallField for BabyBear {
    type Permutation = Poseidon2BabyBear<16>;
    const NAME: &'static str = "BabyBear";

    fn permutation() -> Self::Permutation {
        default_babybear_poseidon2_16()
    }
}

impl SmallField for KoalaBear {
    type Permutation = Poseidon2KoalaBear<16>;
    const NAME: &'static str = "KoalaBear";

    fn permutation() -> Self::Permutation {
        default_koalabear_poseidon2_16()
    }
}

type Permutation<F> = <F as SmallField>::Permutation;
type Packing<F> = <F as Field>::Packing;

pub type Extension<F> = BinomialExtensionField<F, 4>;
pub type Sponge<F> = PaddingFreeSponge<Permutation<F>, 16, 8, 8>;
pub type Compression<F> = TruncatedPermutation<Permutation<F>, 2, 8, 16>;
pub type Trees<F> = MerkleTreeMmcs<Packing<F>, Packing<F>, Sponge<F>, Compression<F>, 2, 8>;
pub type FriTrees<F> = ExtensionMmcs<F, Extension<F>, Trees<F>>;
pub type Challenger<F> = DuplexChallenger<F, Permutation<F>, 16, 8>;
pub type Dft<F> = Radix2DitParallel<F>;
pub type FriPcs<F> = TwoAdicFriPcs<F, Dft<F>, Trees<F>, FriTrees<F>>;

pub fn sponge<F: SmallField>() -> Sponge<F> {
    PaddingFreeSponge::new(F::permutation())
}

pub fn compression<F: SmallField>() -> Compression<F> {
    TruncatedPermutation::new(F::permutation())
}

pub fn trees<F: SmallField>(cap_height: usize) -> Trees<F> {
    MerkleTreeMmcs::new(sponge::<F>(), compression::<F>(), cap_height)
}

pub fn challenger<F: SmallField>() -> Challenger<F> {
    DuplexChallenger::new(F::permutation())
}

/// `new_benchmark`'s parameters, for the caller to change.
pub fn fri_parameters<F: SmallField>(cap_height: usize) -> FriParameters<FriTrees<F>> {
    FriParameters::new_benchmark(ExtensionMmcs::new(trees::<F>(cap_height)))
}

pub fn fri_pcs<F: SmallField>(cap_height: usize, fri: FriParameters<FriTrees<F>>) -> FriPcs<F> {
    TwoAdicFriPcs::new(Dft::default(), trees::<F>(cap_height), fri)
}
