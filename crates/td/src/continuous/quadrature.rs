//! One-dimensional integrals with an estimate of their error.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use gauss_quad::GaussLegendre;

/// The rules have 32, 64, … 4096 nodes.
const LEVELS: usize = 8;
const FEWEST_NODES: usize = 32;
const TOLERANCE: f64 = 1e-13;

/// A number, and an estimate of its absolute error.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Integral {
    pub(super) value: f64,
    pub(super) error: f64,
}

impl Integral {
    pub(super) fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    pub(super) fn add(&mut self, scale: f64, term: Integral) {
        self.value += scale * term.value;
        self.error += scale.abs() * term.error;
    }
}

/// Gauss–Legendre nodes and weights on `[0, 1]`, after a substitution that is flat to the third
/// order at both ends. That tames an algebraic singularity there, such as that of `|t|^p` at 0.
fn rule(level: usize) -> &'static [(f64, f64)] {
    static RULES: [OnceLock<Vec<(f64, f64)>>; LEVELS] = [const { OnceLock::new() }; LEVELS];
    RULES[level].get_or_init(|| {
        let nodes = NonZeroUsize::new(FEWEST_NODES << level).unwrap_or(NonZeroUsize::MIN);
        let substitute = |&(node, weight): &(f64, f64)| {
            let u = 0.5 * (1.0 + node);
            (
                u.powi(4) * (35.0 + u * (-84.0 + u * (70.0 - 20.0 * u))),
                70.0 * weight * (u * (1.0 - u)).powi(3),
            )
        };
        GaussLegendre::new(nodes)
            .as_node_weight_pairs()
            .iter()
            .map(substitute)
            .collect()
    })
}

/// `scale` times the integral from the first of the increasing `breaks` to the last, of a function
/// that is smooth between them. The error is the change at the last doubling of the nodes.
pub(super) fn integrate(
    scale: f64,
    breaks: &[f64],
    mut integrand: impl FnMut(f64) -> f64,
) -> Integral {
    let mut last = Integral::exact(f64::INFINITY);
    for level in 0..LEVELS {
        let mut value = 0.0;
        let mut size = 0.0;
        for piece in breaks.windows(2).filter(|piece| piece[0] < piece[1]) {
            let length = piece[1] - piece[0];
            for (node, weight) in rule(level) {
                let term = scale * length * weight * integrand(piece[0] + length * node);
                value += term;
                size += term.abs();
            }
        }
        last = Integral {
            value,
            error: (value - last.value).abs(),
        };
        if last.error <= TOLERANCE * size {
            break;
        }
    }
    last
}
