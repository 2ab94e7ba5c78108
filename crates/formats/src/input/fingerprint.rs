//! A digest of what a problem is made from.
//!
//! It covers inputs and never computed numbers, whose rounding differs between the nodes of a cluster.
//! It guards against mistakes and not against forgery, so the hash is one that keeps up with a disk.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use twox_hash::XxHash3_128;

use super::file::Bytes;

/// Takes in the files as they are read, and then the settings.
#[derive(Clone, Default)]
pub struct Fingerprint(Arc<Mutex<XxHash3_128>>);

impl Fingerprint {
    fn hasher(&self) -> MutexGuard<'_, XxHash3_128> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a piece of text.
    pub fn add_word(&self, word: &str) {
        self.hasher().write(&(word.len() as u64).to_le_bytes());
        self.hasher().write(word.as_bytes());
    }

    /// Adds a list of numbers.
    pub fn add_numbers(&self, numbers: &[f64]) {
        for number in numbers {
            self.hasher().write(&number.to_le_bytes());
        }
    }

    /// Passes `bytes` on, and adds them.
    pub fn watch(&self, bytes: Bytes) -> Bytes {
        Box::new(Watched {
            bytes,
            fingerprint: self.clone(),
        })
    }

    /// The hash of all that was added.
    pub fn to_hex(&self) -> String {
        format!("{:032x}", self.hasher().finish_128())
    }
}

struct Watched {
    bytes: Bytes,
    fingerprint: Fingerprint,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.fingerprint.hasher().write(&buffer[..count]);
        Ok(count)
    }
}
