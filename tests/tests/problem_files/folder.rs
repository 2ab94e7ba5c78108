//! A scratch folder of input files, and checks that the tests share.

use std::fs;
use std::io::Cursor;
use std::path::{MAIN_SEPARATOR, Path};

use surestep_files::Error;
use surestep_problem::Problem;
use surestep_sa::EdgeModel;
use tempfile::TempDir;

/// Tabular TD on `t.csv`.
pub const TABULAR: &str = "[td]\ntransitions = 't.csv'\nfeatures = 'tabular'\ndiscount = 0.5\n";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn example(name: &str) -> Self {
        let folder = Self::new();
        surestep_files::examples::find(name)
            .unwrap()
            .write_to(folder.path())
            .unwrap();
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.path().join(name), contents).unwrap();
        self
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn try_load(&self) -> Result<Problem, Error> {
        Ok(surestep_files::Problem::load(self.path())?.contents)
    }

    #[track_caller]
    pub fn load(&self) -> Problem {
        self.try_load().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The message of the refusal, without the folder's path.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let Err(error) = self.try_load() else {
            panic!("the problem was accepted")
        };
        assert!(error.is_bad_input(), "{error}");
        error
            .to_string()
            .replace(&format!("{}{MAIN_SEPARATOR}", self.path().display()), "")
    }

    /// Checks that the message starts at `place` and names the `cause`.
    #[track_caller]
    pub fn refuses(&self, place: &str, cause: &str) {
        let message = self.refusal();
        let fits = message.starts_with(&format!("{place}: ")) && message.contains(cause);
        assert!(fits, "wanted {place} and {cause:?}, but got: {message}");
    }
}

/// A folder with this problem file.
pub fn problem(text: &str) -> Folder {
    Folder::new().with("problem.toml", text)
}

pub fn theta_star(problem: &Problem) -> &[f64] {
    problem.lsa().unwrap().theta_star().unwrap()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    approx::assert_relative_eq!(
        found,
        expected,
        epsilon = tolerance,
        max_relative = tolerance
    );
}

#[track_caller]
pub fn assert_note(problem: &Problem, words: &str) {
    assert!(
        problem.notes.iter().any(|note| note.contains(words)),
        "{words:?} in {:?}",
        problem.notes
    );
}

/// An `.npy` file of version 1.0, as its specification lays it out.
pub fn npy(descr: &str, fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    let header = format!("{header:117}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()]
        .concat()
        .into_iter()
        .chain(data)
        .collect()
}

/// A WAV file of interleaved samples.
pub fn wav<S: hound::Sample + Copy>(
    channels: u16,
    bits: u16,
    float: bool,
    samples: &[S],
) -> Vec<u8> {
    let sample_format = if float {
        hound::SampleFormat::Float
    } else {
        hound::SampleFormat::Int
    };
    let spec = hound::WavSpec {
        channels,
        sample_rate: 8000,
        bits_per_sample: bits,
        sample_format,
    };
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec).unwrap();
    samples
        .iter()
        .for_each(|&sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

pub fn model(problem: &Problem) -> EdgeModel {
    problem.lsa().unwrap().edge_model(10_000).unwrap()
}

pub fn mean_square_limit(problem: &Problem) -> f64 {
    surestep_moments::limits::mean_square(&model(problem)).unwrap()
}
