use surestep_problem::Problem;

/// Why there is no answer. That no step is stable is an answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Error {
    #[error(
        "no step is given: pass --step, or set `step` under [run]; `surestep tune` finds the best"
    )]
    NoStep,
    #[error("--loss prediction needs a [td] or [lms] problem whose predictions have a target")]
    NothingPredicted,
    #[error("--loss projected needs a [td] problem")]
    NotProjected,
    #[error("--measure mean and --episodes are for the last iterate, and not for an average")]
    AverageOverTime,
    #[error("--episodes needs a [td] problem whose episodes end")]
    NoEpisodes,
    #[error(
        "--root is not for a filter's excess error, which can be negative; its decibels are given instead"
    )]
    RootOfExcess,
    #[error(
        "this needs θ*, which takes about {seconds:.0e} s of one core to solve for; raise --effort"
    )]
    Unsolved { seconds: f64 },
    #[error("{replicas} replicas are too few for {shards} shards; raise --replicas")]
    TooManyShards { replicas: usize, shards: usize },
    #[error(
        "exact analysis is out of reach, and a simulation would take about {seconds:.0e} s of one core; \
         lower --steps, or pass --replicas to run it anyway"
    )]
    TooLong { seconds: f64 },
    #[error("the analysis was cancelled")]
    Cancelled,
    #[error("{name}: {source}")]
    Data {
        name: String,
        source: surestep_problem::Error,
    },
    #[error(transparent)]
    Sa(#[from] surestep_sa::Error),
    #[error(transparent)]
    Moments(#[from] surestep_moments::Error),
    #[error(transparent)]
    Bounds(#[from] surestep_bounds::Error),
    #[error(transparent)]
    Runs(#[from] surestep_sim::MergeError),
}

impl From<surestep_limits::Error> for Error {
    fn from(error: surestep_limits::Error) -> Self {
        match error {
            surestep_limits::Error::Moments(error) => Self::Moments(error),
            _ => Self::Cancelled,
        }
    }
}

impl Error {
    pub(crate) fn in_data(problem: &Problem, source: surestep_problem::Error) -> Self {
        let name = problem.name.clone();
        Self::Data { name, source }
    }

    /// Whether the work was cancelled or its hardware failed, which says nothing about the problem.
    pub fn is_interruption(&self) -> bool {
        matches!(
            self,
            Self::Cancelled | Self::Sa(surestep_sa::Error::Backend(_))
        )
    }

    /// Whether a change to the request or to the data would cure it. Otherwise a solver failed.
    pub fn is_bad_input(&self) -> bool {
        use surestep_moments::Error as Moments;
        use surestep_sa::Error as Sa;
        match self {
            Self::Sa(error) | Self::Moments(Moments::Sa(error)) => {
                !matches!(error, Sa::Linalg(_) | Sa::Chain(_) | Sa::Backend(_))
            }
            Self::Moments(error) => matches!(error, Moments::TooCostly { .. }),
            Self::Cancelled | Self::Runs(_) => false,
            _ => true,
        }
    }
}
