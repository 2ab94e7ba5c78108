//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::io::{self, Cursor, Read};

use npyz::zip::ZipArchive;

use super::cause::Cause;
use super::npy::{Npy, read_texts};
use crate::error::{Error, Place};
use crate::input::Input;
use crate::limits;
use crate::quote::Quoted;

/// An archive whose arrays are unpacked one at a time, by name.
pub struct Npz {
    zip: ZipArchive<Cursor<Vec<u8>>>,
    /// The name of each array, in the order of the archive.
    pub names: indexmap::IndexSet<String>,
    /// The archive, for messages.
    pub place: Place,
}

impl Npz {
    /// Refuses an archive that is too large, packed or unpacked, before it reads any array.
    pub fn open(mut input: Input) -> Result<Self, Error> {
        let place = input.place();
        let bytes = input.read_up_to(limits::ARCHIVE_BYTES.most + 1)?;
        limits::ARCHIVE_BYTES.check(bytes.len(), || place.clone())?;
        let mut zip =
            ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&place, error))?;
        let mut names = indexmap::IndexSet::new();
        let mut unpacked = 0_usize;
        for index in 0..zip.len() {
            let file = zip
                .by_index(index)
                .map_err(|error| damaged(&place, error))?;
            unpacked = unpacked.saturating_add(file.size().try_into().unwrap_or(usize::MAX));
            limits::ARCHIVE_BYTES.check(unpacked, || place.clone())?;
            if !names.insert(file.name().trim_end_matches(".npy").to_owned()) {
                return Err(place.error(Cause::RepeatedName(Quoted::new(file.name()))));
            }
        }
        Ok(Self { zip, names, place })
    }

    /// The place of an array, for messages.
    pub fn place_of(&self, name: &str) -> Place {
        Place::file(format!("{}, array {}", self.place.file, Quoted::new(name)))
    }

    /// The shape of an array, from its header.
    pub fn shape(&mut self, name: &str) -> Result<Vec<usize>, Error> {
        let place = self.place_of(name);
        Npy::shape(self.member(name)?, &place)
    }

    /// The array of numbers with this name.
    pub fn numbers(&mut self, name: &str) -> Result<Npy, Error> {
        self.unpack(name, |bytes, place| Npy::read(bytes, place))
    }

    /// The array of strings with this name.
    pub(crate) fn texts(&mut self, name: &str) -> Result<Vec<String>, Error> {
        self.unpack(name, |bytes, place| read_texts(bytes, place))
    }

    fn member(&mut self, name: &str) -> Result<impl Read, Error> {
        let place = &self.place;
        let index = self.names.get_index_of(name);
        let index = index.ok_or_else(|| place.error(Cause::MissingArray(Quoted::new(name))))?;
        let file = self
            .zip
            .by_index(index)
            .map_err(|error| damaged(place, error))?;
        let size = file.size();
        Ok(file.take(size + 1))
    }

    fn unpack<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut dyn Read, &Place) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let place = self.place_of(name);
        let mut file = self.member(name)?;
        let contents = read(&mut file, &place)?;
        // The checksum is compared at the end of the member.
        io::copy(&mut file, &mut io::sink()).map_err(|error| damaged(&place, error))?;
        Ok(contents)
    }
}

fn damaged(place: &Place, error: impl ToString) -> Error {
    place.error(Cause::Npz(error.to_string().replace(char::is_control, " ")))
}
