//! The simulator's back end, on any [`Device`].

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use surestep_sa::source::Sampler;
use surestep_sim::{Backend, Checked, Obstacle};

use crate::batch::Session;
use crate::layout::Layout;
use crate::tables::Tables;
use crate::{Cuda, Device, Error, code};

/// The compiled kernels that are kept for later simulations.
const MOST_MODULES: usize = 64;

/// Runs simulations on a GPU, one at a time. It keeps the kernels that it has compiled, and the data
/// of the last simulation.
pub struct Gpu<D: Device = Cuda> {
    /// By their text.
    modules: Mutex<HashMap<String, Arc<D::Module>>>,
    /// A simulation holds this lock throughout, since it counts on the free memory.
    resident: Mutex<Option<Resident<D>>>,
    work_per_launch: f64,
    device: Arc<D>,
}

/// Data that stay on the device. A search simulates one source many times, and to lay out a long
/// recording can take longer than its runs.
struct Resident<D: Device> {
    source: Weak<dyn Sampler>,
    /// The kernels that read them. The same kernels expect the same layout.
    module: Arc<D::Module>,
    data: Tables<D>,
}

impl Gpu {
    /// The first GPU that NVIDIA's driver shows.
    pub fn open() -> Result<Self, Error> {
        Cuda::open().map(Self::on)
    }
}

impl<D: Device> Gpu<D> {
    /// The back end on any device, such as an emulated one.
    pub fn on(device: D) -> Self {
        Self {
            modules: Mutex::default(),
            resident: Mutex::default(),
            work_per_launch: 4e10,
            device: Arc::new(device),
        }
    }

    /// Cuts simulations into launches of about this many multiplications, and not 4·10¹⁰. Progress is
    /// reported between launches, and cancelling waits for one. It changes no result.
    #[must_use]
    pub fn work_per_launch(self, work_per_launch: f64) -> Self {
        Self {
            work_per_launch,
            ..self
        }
    }

    /// The device.
    pub fn device(&self) -> &D {
        &self.device
    }

    fn module(&self, source: String) -> Result<Arc<D::Module>, Error> {
        let modules = || self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules().get(&source) {
            return Ok(module.clone());
        }
        let module = Arc::new(self.device.compile(&source)?);
        let mut modules = modules();
        if modules.len() >= MOST_MODULES {
            modules.clear();
        }
        modules.insert(source, module.clone());
        Ok(module)
    }
}

impl<D: Device> Backend for Gpu<D> {
    fn obstacle(&self, simulation: &Checked<'_>) -> Option<Obstacle> {
        Layout::new(simulation).err().map(Obstacle::from)
    }

    fn run(
        &self,
        simulation: &Checked<'_>,
        records: &mut [f64],
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), surestep_sa::Error> {
        let layout =
            Layout::new(simulation).map_err(|reason| surestep_sa::Error::Backend(reason.into()))?;
        let plan = layout.subject.plan();
        let module = self.module(code::source(&layout))?;
        let source = Arc::downgrade(&plan.source.sampler());
        let mut resident = self.resident.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same =
            |old: &Resident<D>| old.source.ptr_eq(&source) && Arc::ptr_eq(&old.module, &module);
        let kept = resident.take().filter(is_same);
        let resident = resident.insert(match kept {
            Some(kept) => kept,
            None => Resident {
                source,
                module: module.clone(),
                data: Tables::of_data(&self.device, &layout)?,
            },
        });
        let session = Session::new(&*module, &layout, &resident.data, self.work_per_launch)?;
        let size = session.batch_size()?;
        let replicas = simulation.replicas();
        let of_replica = plan.schedules.len() * simulation.record_len();
        let firsts = replicas.clone().step_by(size);
        let mut batches = firsts.zip(records.chunks_mut(size * of_replica));
        let outcome = batches.try_for_each(|(first, records)| {
            session.run(first..replicas.end.min(first + size), records, progress)
        });
        // A module must not be unloaded under a launch that a cancelled simulation left behind.
        let waited = self.device.wait();
        outcome.and(waited.map_err(Into::into))
    }
}

impl<D: Device> fmt::Debug for Gpu<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.device).finish()
    }
}
