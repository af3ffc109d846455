//! What folder.py and this program exchange: vk.json, proof.json, gates.json, and the arrays of
//! a `Circuit` as little-endian words, column after column, in files such as variables.bin.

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

    #[cfg(feature = "gpu")]
    pub fn array<T, const N: usize>(&self, name: &str, item: impl Fn([u8; N]) -> T) -> Vec<T> {
        let bytes = self.read(format!("{name}.bin"));
        bytes.chunks(N).map(|word| item(word.try_into().unwrap())).collect()
    }

    pub fn write_array<const N: usize>(&self, name: &str, items: impl Iterator<Item = [u8; N]>) {
        fs::write(self.0.join(format!("{name}.bin")), items.flatten().collect::<Vec<_>>()).unwrap()
    }
}
