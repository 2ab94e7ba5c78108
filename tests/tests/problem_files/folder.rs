//! A scratch folder of input files, and checks that the tests share.

use std::fs;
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

/// A WAV file of interleaved samples at 8,000 Hz, as its specification lays it out.
pub fn wav<S: Into<f64> + Copy>(channels: u16, bits: u16, float: bool, samples: &[S]) -> Vec<u8> {
    let bytes_of = |&sample: &S| match (float, bits, sample.into()) {
        (true, 32, value) => (value as f32).to_le_bytes().to_vec(),
        (true, _, value) => value.to_le_bytes().to_vec(),
        (false, 8, value) => vec![(value + 128.0) as u8],
        (false, _, value) => (value as i32).to_le_bytes()[..usize::from(bits / 8)].to_vec(),
    };
    let data: Vec<u8> = samples.iter().flat_map(bytes_of).collect();
    let frame = channels * bits / 8;
    let format = [
        &(if float { 3u16 } else { 1 }).to_le_bytes()[..],
        &channels.to_le_bytes(),
        &8000u32.to_le_bytes(),
        &(8000 * u32::from(frame)).to_le_bytes(),
        &frame.to_le_bytes(),
        &bits.to_le_bytes(),
    ];
    let chunk = |name: &[u8], body: &[u8]| {
        [
            name,
            &(body.len() as u32).to_le_bytes(),
            body,
            &vec![0; body.len() % 2],
        ]
        .concat()
    };
    chunk(
        b"RIFF",
        &[
            &b"WAVE"[..],
            &chunk(b"fmt ", &format.concat()),
            &chunk(b"data", &data),
        ]
        .concat(),
    )
}

pub fn model(problem: &Problem) -> EdgeModel {
    problem.lsa().unwrap().edge_model(10_000).unwrap()
}

pub fn mean_square_limit(problem: &Problem) -> f64 {
    surestep_moments::limits::mean_square(&model(problem)).unwrap()
}
