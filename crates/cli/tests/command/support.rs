use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The chain and coefficients of the reference problem `two-state`.
pub const TWO_STATE: &str = "\
[lsa]
transition = [[0.9, 0.1], [0.2, 0.8]]
a = [[[1.0]], [[-0.5]]]
b = [[1.0], [0.0]]
start = 0

[run]
step = 0.05
steps = 200
";

/// A scratch folder to run the command in.
pub struct Folder(TempDir);

impl Folder {
    /// It holds [`TWO_STATE`] as `two.toml`.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("two.toml", TWO_STATE);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The arguments are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_surestep"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a run that has to end with this status.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let Output {
            status: found,
            stdout,
            stderr,
        } = self.command(arguments).output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(
            found.code(),
            Some(status),
            "surestep {arguments}\n{out}{err}"
        );
        (out, err)
    }

    #[track_caller]
    pub fn text(&self, arguments: &str) -> String {
        self.run(arguments, 0).0
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// Bad input gives status 2, no result, and a message with all these parts.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, parts: &[&str]) {
        let (out, err) = self.run(arguments, 2);
        assert_eq!(out, "");
        parts
            .iter()
            .for_each(|part| assert!(err.contains(part), "no {part:?} in: {err}"));
    }

    /// Writes a problem whose states have these names, as `name`.
    pub fn write_named_states(&self, name: &str, [first, second]: [&str; 2]) {
        let rows = format!(
            "from,to,probability,reward\n{first},{first},0.5,1\n{first},{second},0.5,0\n{second},{first},1,2\n"
        );
        self.write("named.csv", rows);
        let problem = "[td]\ntransitions = 'named.csv'\nfeatures = 'tabular'\ndiscount = 0.9\n[run]\nstep = 0.1\nsteps = 1000\n";
        self.write(name, problem);
    }
}

/// The number at a JSON pointer.
#[track_caller]
pub fn number(result: &Value, pointer: &str) -> f64 {
    result
        .pointer(pointer)
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("no number at {pointer}"))
}

/// A result without its wall times.
pub fn timeless(mut result: Value) -> Value {
    for run in result["simulation"].as_array_mut().into_iter().flatten() {
        run["seconds"].take();
    }
    if let Some(seconds) = result.pointer_mut("/tuning/seconds") {
        seconds.take();
    }
    result
}

/// Text without its line breaks and alignment.
pub fn flowed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
