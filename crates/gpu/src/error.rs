const INSTALL: &str = "install NVRTC 12 with the CUDA 12 toolkit, or `pip install nvidia-cuda-nvrtc-cu12` \
                       and add the folder of its library to LD_LIBRARY_PATH";

/// Why a GPU cannot be used, or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// NVIDIA's driver is not installed.
    #[error("no GPU was found: NVIDIA's driver is not installed")]
    NoDriver,
    /// The driver is older than CUDA 12.
    #[error("no GPU was found that can be used: the driver is for CUDA {}.{}, and 12.0 is needed", .0 / 1000, .0 % 1000 / 10)]
    OldDriver(i32),
    /// The driver offers no device, for this reason.
    #[error("no GPU was found: {0}")]
    NoDevice(String),
    /// NVIDIA's run-time compiler is not installed.
    #[error(
        "the GPU needs NVRTC 12 or 13, NVIDIA's run-time compiler, which was not found; {INSTALL}"
    )]
    NoCompiler,
    /// The only compiler is older than CUDA 12.
    #[error("the GPU needs NVRTC 12 or 13, and only {}.{} was found; {INSTALL}", .version.0, .version.1)]
    OldCompiler {
        /// Its major and minor version.
        version: (i32, i32),
    },
    /// The device is older than any that the compiler knows.
    #[error(
        "the GPU's compute capability, {}.{}, is too old for NVRTC {}.{}; for 5.0 and later, {INSTALL}",
        .capability / 10, .capability % 10, .version.0, .version.1
    )]
    OldDevice {
        /// Such as 70 for a V100.
        capability: i32,
        /// The compiler's major and minor version.
        version: (i32, i32),
    },
    /// The compiler refused a kernel, with this log.
    #[error("the GPU's kernel did not compile: {0}")]
    Compilation(String),
    /// Not even one replica fits.
    #[error(
        "the runs of one replica need {needed} bytes, but the GPU has {free} free; simulate fewer step sizes at a time"
    )]
    OutOfMemory {
        /// The bytes of the smallest batch.
        needed: usize,
        /// The bytes that may be used.
        free: usize,
    },
    /// A call to the driver failed, for this reason.
    #[error("the GPU failed: {0}")]
    Driver(String),
}

/// Why a simulation stays on the processor.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum NotCovered {
    #[error("the GPU takes features or a filter's signals, and these data are matrices")]
    Matrices,
    #[error(
        "the GPU takes finite chains, logs, recordings and Gaussian signals, and these data are none of them"
    )]
    OtherData,
    #[error("the GPU does not draw symbols through a channel")]
    Channel,
    #[error("the GPU does not follow a response that drifts")]
    Drift,
    #[error(
        "the GPU measures an output error only for a filter whose next datum is known, and that does not read `alpha`"
    )]
    OutputError,
    #[error("the rule has {terms} terms once it is written out, and the GPU takes up to {limit}")]
    LongRule { terms: usize, limit: usize },
    #[error("a table of the problem has {entries} entries, and the GPU takes up to {limit}")]
    LargeTable { entries: usize, limit: usize },
    #[error("the algorithm cannot be written as a rule: {0}")]
    NoRule(#[from] surestep_rule::Error),
}

impl From<Error> for surestep_sa::Error {
    fn from(error: Error) -> Self {
        Self::Backend(Box::new(error))
    }
}
