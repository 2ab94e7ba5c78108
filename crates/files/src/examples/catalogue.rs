//! The list of examples. Each has a folder of its name under `problems/`.

/// One embedded problem.
#[derive(Debug)]
pub struct Example {
    /// The name that `--example` and `init` take.
    pub name: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    /// Where it comes from.
    pub credit: &'static str,
    /// The terms on which its files may be used.
    pub licence: &'static str,
}

impl Example {
    /// The file, beside the examples' folders, that must go with every copy of its tables.
    pub(super) fn notice(&self) -> Option<&'static str> {
        (self.licence == GYMNASIUM).then_some(GYMNASIUM_NOTICE)
    }
}

const GYMNASIUM: &str = "MIT, © OpenAI and the Farama Foundation";
const GYMNASIUM_NOTICE: &str = "LICENSE-GYMNASIUM";
const OWN: &str = "MIT OR Apache-2.0";

pub(super) const EXAMPLES: &[Example] = &[
    Example {
        name: "frozen-lake",
        summary: "tabular TD(0) on the slippery 4x4 FrozenLake",
        credit: "Gymnasium 1.4.0, FrozenLake-v1",
        licence: GYMNASIUM,
    },
    Example {
        name: "frozen-lake-8x8",
        summary: "TD(0) with tile coding, whose features are redundant",
        credit: "Gymnasium 1.4.0, FrozenLake8x8-v1",
        licence: GYMNASIUM,
    },
    Example {
        name: "cliff-walking",
        summary: "undiscounted TD(0) with twelve radial basis functions",
        credit: "Gymnasium 1.4.0, CliffWalking-v1; Sutton and Barto (2018), Example 6.6",
        licence: GYMNASIUM,
    },
    Example {
        name: "taxi",
        summary: "tabular TD(0) on 500 states",
        credit: "Gymnasium 1.4.0, Taxi-v4; Dietterich (2000)",
        licence: GYMNASIUM,
    },
    Example {
        name: "mountain-car-tiles",
        summary: "TD(0) with tile coding, on a log of 200 episodes of MountainCar",
        credit: "simulated with Gymnasium 1.4.0, MountainCar-v0",
        licence: GYMNASIUM,
    },
    Example {
        name: "boyan",
        summary: "Boyan's chain, whose four features represent the values exactly",
        credit: "Boyan, \"Technical update: least-squares temporal difference learning\" (2002)",
        licence: OWN,
    },
    Example {
        name: "random-walk-19",
        summary: "the 19-state random walk",
        credit: "Sutton and Barto (2018), Example 7.1",
        licence: OWN,
    },
    Example {
        name: "baird",
        summary: "off-policy TD(0) that diverges at every step size",
        credit: "Baird (1995), in the form of Sutton and Barto (2018), Section 11.2",
        licence: OWN,
    },
    Example {
        name: "collision",
        summary: "off-policy TD on the Collision task, on which to try TDC or emphatic TD",
        credit: "Ghiassian and Sutton (2021), with one random set of features of their kind",
        licence: OWN,
    },
    Example {
        name: "gaussian-td",
        summary: "TD(λ) on a continuous state, with unbounded features and reward",
        credit: "the surestep project",
        licence: OWN,
    },
    Example {
        name: "sunspots",
        summary: "an LMS predictor of the yearly sunspot number",
        credit: "US National Geophysical Data Center, 1700 to 2008, as shipped in statsmodels 0.15.0",
        licence: "public domain",
    },
    Example {
        name: "echo-room",
        summary: "an NLMS filter that cancels the echo of five seconds of speech",
        credit: "LibriVox's reading of Sense and Sensibility, as shipped in Debian's pocketsphinx-testdata, through a simulated room",
        licence: "public domain",
    },
    Example {
        name: "haykin-equaliser",
        summary: "an LMS equaliser whose textbook step is past its limit",
        credit: "Haykin, Adaptive Filter Theory, the computer experiment on adaptive equalisation",
        licence: OWN,
    },
    Example {
        name: "gaussian-lms",
        summary: "an LMS filter that identifies a system from correlated Gaussian input",
        credit: "the surestep project",
        licence: OWN,
    },
    Example {
        name: "two-state",
        summary: "the smallest recursion in which dependence limits the step",
        credit: "the surestep project",
        licence: OWN,
    },
];
