//! What folder.py and this program exchange: vk.json, proof.json, gates.json, and the arrays of
//! a `Circuit` as little-endian words, column after column, in files such as variables.bin.
//! shivini takes a `WitnessVec` in witness.bin, and its options in job.json.

use serde::{de::DeserializeOwned, Serialize};
use std::{fs, path::PathBuf};

/// The index of a cell that holds no variable.
pub const EMPTY: u32 = 1 << 31;

pub struct Folder(pub PathBuf);

impl Folder {
    fn read(&self, name: String) -> Vec<u8> {
        fs::read(self.0.join(&name)).expect(&name)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_json::from_slice(&self.read(format!("{name}.json"))).expect(name)
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) {
        fs::write(self.0.join(format!("{name}.json")), serde_json::to_vec(value).unwrap()).unwrap()
    }

    pub fn write_array<const N: usize>(&self, name: &str, items: impl Iterator<Item = [u8; N]>) {
        fs::write(self.0.join(format!("{name}.bin")), items.flatten().collect::<Vec<_>>()).unwrap()
    }
}

#[cfg(feature = "gpu")]
impl Folder {
    pub fn columns<T, const N: usize>(
        &self,
        name: &str,
        rows: usize,
        item: impl Fn([u8; N]) -> T,
    ) -> Vec<Vec<T>> {
        let column = |bytes: &[u8]| {
            bytes.chunks_exact(N).map(|word| item(word.try_into().unwrap())).collect()
        };
        self.read(format!("{name}.bin")).chunks(N * rows).map(column).collect()
    }

    pub fn bincode<T: DeserializeOwned>(&self, name: &str) -> T {
        bincode::deserialize(&self.read(format!("{name}.bin"))).expect(name)
    }

    pub fn write_bincode(&self, name: &str, value: &impl Serialize) {
        fs::write(self.0.join(format!("{name}.bin")), bincode::serialize(value).unwrap()).unwrap()
    }
}
