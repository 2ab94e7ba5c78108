//! The option `--device`, and the notes on what did not run there.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use clap::{Args, ValueEnum};
use surestep_gpu::Gpu;
use surestep_sim::{Backend, Checked, Obstacle};

use crate::answer::{Answer, Note};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Device {
    /// The processor
    Cpu,
    /// An NVIDIA GPU, which gives the same numbers up to rounding
    #[value(alias = "cuda")]
    Gpu,
}

#[derive(Debug, Args)]
pub struct Hardware {
    /// Where simulations run
    #[arg(long, value_enum, ignore_case = true, default_value_t = Device::Cpu)]
    device: Device,
}

impl Hardware {
    /// The GPU, if it is asked for. A process opens it once, so that later questions find its kernels.
    pub fn gpu(&self) -> Result<Option<WatchedGpu>, surestep_gpu::Error> {
        static OPENED: OnceLock<Gpu> = OnceLock::new();
        let gpu = match (self.device, OPENED.get()) {
            (Device::Cpu, _) => return Ok(None),
            (Device::Gpu, Some(gpu)) => gpu,
            (Device::Gpu, None) => Gpu::open().map(|gpu| OPENED.get_or_init(|| gpu))?,
        };
        Ok(Some(WatchedGpu {
            gpu,
            has_run: AtomicBool::new(false),
            obstacles: Mutex::default(),
        }))
    }
}

/// The GPU for one question, with what became of that question's simulations.
#[derive(Debug)]
pub struct WatchedGpu {
    gpu: &'static Gpu,
    has_run: AtomicBool,
    obstacles: Mutex<BTreeSet<String>>,
}

impl WatchedGpu {
    fn obstacles(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.obstacles
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_notes(self, answer: &mut Answer) {
        let obstacles = self.obstacles().clone();
        // A shard's notes become those of the whole, whose other shards may have used the GPU.
        if obstacles.is_empty() && !self.has_run.into_inner() && !answer.is_shard() {
            answer.note(Note::GpuIdle);
        }
        for obstacle in obstacles {
            answer.note(Note::OnProcessor(obstacle));
        }
    }
}

impl Backend for WatchedGpu {
    fn obstacle(&self, simulation: &Checked<'_>) -> Option<Obstacle> {
        let obstacle = self.gpu.obstacle(simulation)?;
        self.obstacles().insert(obstacle.to_string());
        Some(obstacle)
    }

    fn run(
        &self,
        simulation: &Checked<'_>,
        records: &mut [f64],
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), surestep_sa::Error> {
        self.has_run.store(true, Ordering::Relaxed);
        self.gpu.run(simulation, records, progress)
    }
}
