//! Problems beside the workloads: their neighbouring sizes, and every other kind of step.

mod list;
mod sources;
mod variant;

pub use self::list::FAMILIES;
pub use self::variant::Variant;
