//! The module `surestep._core`. Its types are declared in `surestep/_core.pyi`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use surestep::command::{Query, Setting};
use surestep::problem::examples;
use surestep_rule::BuiltIn;

use crate::failure::Failure;
use crate::forms::FORMS;
use crate::worker::{self, Link, Status};

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::BadInput(message) => PyValueError::new_err(message),
            Failure::Other(message) => PyRuntimeError::new_err(message),
        }
    }
}

/// Runs `work` without the GIL. Ctrl-C stops it, and so does an exception from `progress`.
fn run<T: Send + 'static>(
    progress: &Bound<'_, PyAny>,
    threads: Option<NonZeroUsize>,
    work: impl FnOnce(&Link) -> Result<T, Failure> + Send + 'static,
) -> PyResult<T> {
    let show = progress.as_unbound();
    let tick = |status: Status| {
        let (stage, share) = match status {
            Some((stage, share)) => (stage.to_string(), share),
            None => ("reading the problem".to_owned(), 0.0),
        };
        Python::attach(|py| {
            py.check_signals()?;
            show.call1(py, (stage, share)).map(drop)
        })
    };
    progress.py().detach(|| worker::run(threads, work, tick))
}

#[pyclass(frozen, module = "surestep._core")]
struct Problem(Arc<surestep::problem::Problem>);

impl Problem {
    fn read(
        progress: &Bound<'_, PyAny>,
        name: Option<String>,
        read: impl FnOnce() -> Result<surestep::problem::Problem, Failure> + Send + 'static,
    ) -> PyResult<Self> {
        let mut problem = run(progress, None, |_| read())?;
        if let Some(name) = name {
            problem.contents.name = name;
        }
        Ok(Self(Arc::new(problem)))
    }
}

#[pymethods]
impl Problem {
    #[staticmethod]
    fn load(path: PathBuf, name: Option<String>, progress: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::read(progress, name, || {
            Ok(surestep::problem::Problem::load(path)?)
        })
    }

    #[staticmethod]
    fn example(
        example: String,
        name: Option<String>,
        progress: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        Self::read(progress, name, move || {
            Ok(surestep::problem::Problem::example(&example)?)
        })
    }

    #[staticmethod]
    fn from_keys(
        keys: String,
        arguments: Vec<String>,
        files: Vec<(String, PyBackedBytes)>,
        name: Option<String>,
        progress: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        Self::read(progress, name, move || {
            let files = files.iter().map(|(name, bytes)| (name, &bytes[..]));
            surestep::problem::Problem::from_memory_and_disk(&keys, files)
                .map_err(|error| Failure::of_arguments(&error, &arguments))
        })
    }

    fn ask(
        &self,
        command: &str,
        options: Vec<String>,
        report: bool,
        progress: &Bound<'_, PyAny>,
    ) -> PyResult<Answer> {
        let query =
            Query::parse(command, options.iter().map(String::as_str)).map_err(Failure::from)?;
        let problem = self.0.clone();
        run(progress, query.threads(), move |link| {
            let setting = Setting {
                report,
                progress: &|stage, share| link.report(stage, share),
                cancel: &link.cancel,
            };
            Ok(Answer(query.ask(&problem, setting)?))
        })
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn labels(&self) -> Vec<String> {
        self.0.labels.clone()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    #[getter]
    fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }
}

#[pyclass(frozen, module = "surestep._core")]
struct Answer(surestep::answer::Answer);

#[pymethods]
impl Answer {
    #[staticmethod]
    fn from_json(json: &[u8]) -> Result<Self, Failure> {
        Ok(Self(surestep::answer::Answer::from_json(json)?))
    }

    #[staticmethod]
    fn merge(shards: Vec<(String, PyBackedBytes)>, progress: &Bound<'_, PyAny>) -> PyResult<Self> {
        run(progress, None, move |_| {
            let shards = shards
                .iter()
                .map(|(name, json)| (name.clone(), Ok(json.to_vec())));
            Ok(Self(surestep::compare::merge(shards)?))
        })
    }

    fn __getitem__(&self, form: &str) -> PyResult<String> {
        let found = FORMS.iter().find(|(name, _)| *name == form);
        let (_, write) = found.ok_or_else(|| PyKeyError::new_err(form.to_owned()))?;
        Ok(write(&self.0))
    }
}

#[pyfunction]
fn list_examples() -> Vec<(&'static str, &'static str)> {
    let entry = |example: &examples::Example| (example.name, example.summary);
    examples::all().iter().map(entry).collect()
}

#[pyfunction]
fn list_rules() -> Vec<(String, String)> {
    let entry = |rule: BuiltIn| (rule.name().to_owned(), rule.text().to_owned());
    BuiltIn::all().map(entry).collect()
}

#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| surestep::command::main(arguments))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("FORMS", FORMS.map(|(name, _)| name))?;
    module.add_class::<Problem>()?;
    module.add_class::<Answer>()?;
    module.add_function(wrap_pyfunction!(list_examples, module)?)?;
    module.add_function(wrap_pyfunction!(list_rules, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
