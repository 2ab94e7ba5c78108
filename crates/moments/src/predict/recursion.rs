//! One step of the recursion of all moments, noise and running sum included.

use rayon::prelude::*;
use surestep_markov::Target;
use surestep_sa::model::{Coefficients, RankOneTerm};
use surestep_sa::{EdgeModel, FeatureTable};

use super::kernel::Pass;
use super::layout::{Family, Layout, Part};

/// The numbers of a family that are worth a task of their own.
const TASK_SIZE: usize = 1 << 16;

/// An edge, seen from the node at which it ends. The nodes are the states, then the restarts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub source: usize,
    pub probability: f64,
    /// The index of its coefficients. A draw from a restart has none.
    pub term: Option<usize>,
}

/// The coefficients, as padded rows.
#[derive(Debug)]
pub(super) enum Terms<'m> {
    /// For each pair, the rows of `Aᵀ` and then `−ε`.
    Dense(Family),
    RankOne {
        directions: Family,
        regressors: Family,
        terms: &'m [RankOneTerm],
    },
}

/// The linear map `T_α` from the moments after one step to those after the next.
#[derive(Debug)]
pub(super) struct Recursion<'m> {
    pub model: &'m EdgeModel,
    /// Where the closed class reads the directions that it leaves frozen, the model in which they
    /// count. Solves have to keep them, and the shift makes up for their lack of decay.
    pub thawed: Option<EdgeModel>,
    pub states: usize,
    /// The links into each node, ordered by their term.
    pub links: Vec<Vec<Link>>,
    pub terms: Terms<'m>,
    /// The rows of the prediction loss's `H`, or of zero.
    pub curvature: Family,
}

impl<'m> Recursion<'m> {
    pub fn new(model: &'m EdgeModel) -> Self {
        let (d, width) = (model.dimension(), Self::layout_of(model, false).width);
        let table = |table: &FeatureTable| {
            padded(table.rows(), width, |row, out| {
                table.row(row).add_to(1.0, &mut out[..d])
            })
        };
        let terms = match model.coefficients() {
            Coefficients::Dense {
                matrices, noises, ..
            } => Terms::Dense(padded(matrices.len() * (d + 1), width, |row, out| {
                match (row / (d + 1), row % (d + 1)) {
                    (pair, k) if k < d => out[..d].copy_from_slice(matrices[pair].col_as_slice(k)),
                    (pair, _) => out.iter_mut().zip(&noises[pair]).for_each(|(y, x)| *y = -x),
                }
            })),
            Coefficients::RankOne {
                directions,
                regressors,
                terms,
            } => Terms::RankOne {
                directions: table(directions),
                regressors: table(regressors),
                terms,
            },
        };
        let loss = model.prediction_loss().map(|loss| loss.curvature_matrix());
        let size = model.recurrent_dimension();
        let curvature = padded(d, width, |row, out| {
            if let Some(matrix) = loss.as_ref().filter(|_| row < size) {
                out[..size].copy_from_slice(&matrix.col_as_slice(row)[..size]);
            }
        });
        Self {
            model,
            thawed: model
                .reads_frozen_directions()
                .then(|| model.counting_frozen_directions()),
            states: model.chain().kernel().states(),
            links: links(model),
            terms,
            curvature,
        }
    }

    pub fn layout_of(model: &EdgeModel, averaged: bool) -> Layout {
        Layout::new(model.dimension(), model.recurrent_dimension(), averaged)
    }

    pub fn zeros(&self, layout: Layout) -> Family {
        Family::zeros(self.states * layout.block())
    }

    /// The moments before the first step. Without `split`, [`Part::Transient`] stays zero.
    pub fn start(&self, layout: Layout, split: bool) -> Family {
        let (error, d) = (self.model.initial_error(), layout.dimension);
        let mut block = vec![0.0; layout.block()];
        block[layout.start(Part::Law)] = 1.0;
        block[layout.start(Part::Mean)..][..d].copy_from_slice(error);
        if split {
            block[layout.start(Part::Transient)..][..d].copy_from_slice(error);
        }
        for (row, left) in layout.rows(Part::Second, d).zip(error) {
            block[row]
                .iter_mut()
                .zip(error)
                .for_each(|(entry, right)| *entry = left * right);
        }
        let mut family = self.zeros(layout);
        for (state, share) in self.model.chain().start().iter() {
            let out = &mut family[state * block.len()..];
            out.iter_mut().zip(&block).for_each(|(y, x)| *y = share * x);
        }
        family
    }

    /// Binds the recursion to a layout, with the scratch memory of its passes.
    pub fn stepper(&self, layout: Layout) -> Stepper<'_> {
        let restarts = Family::zeros((self.links.len() - self.states) * layout.block());
        Stepper {
            recursion: self,
            layout,
            restarts,
            scratch: Pass::scratch(layout),
        }
    }
}

/// Applies a [`Recursion`].
pub(super) struct Stepper<'r> {
    pub recursion: &'r Recursion<'r>,
    pub layout: Layout,
    restarts: Family,
    scratch: Family,
}

impl Stepper<'_> {
    /// `out ← T_α·states`.
    pub fn apply(&mut self, step: f64, states: &[f64], out: &mut [f64]) {
        let (recursion, layout) = (self.recursion, self.layout);
        let pass = Pass {
            recursion,
            layout,
            step,
            states,
            restarts: &[],
        };
        pass.fill(recursion.states, &mut self.restarts, &mut self.scratch);
        let pass = Pass {
            restarts: &self.restarts,
            ..pass
        };
        if out.len() < 4 * TASK_SIZE {
            return pass.fill(0, out, &mut self.scratch);
        }
        let per_task = TASK_SIZE.div_ceil(layout.block());
        out.par_chunks_mut(per_task * layout.block())
            .enumerate()
            .for_each_init(
                || Pass::scratch(layout),
                |scratch, (task, out)| pass.fill(task * per_task, out, scratch),
            );
    }
}

fn padded(rows: usize, width: usize, mut fill: impl FnMut(usize, &mut [f64])) -> Family {
    let mut table = Family::zeros(rows * width);
    table
        .chunks_exact_mut(width)
        .enumerate()
        .for_each(|(row, out)| fill(row, out));
    table
}

fn links(model: &EdgeModel) -> Vec<Vec<Link>> {
    let chain = model.chain().kernel();
    let mut links = vec![Vec::new(); chain.states() + chain.restarts().len()];
    for (index, edge) in chain.edges().iter().enumerate() {
        let node = match edge.to {
            Target::State(state) => state,
            Target::Restart(restart) => chain.states() + restart,
        };
        let term = Some(match model.coefficients() {
            Coefficients::Dense { of_edge, .. } => of_edge[index],
            Coefficients::RankOne { .. } => index,
        });
        links[node].push(Link {
            source: edge.from,
            probability: edge.probability,
            term,
        });
    }
    for (source, law) in (chain.states()..).zip(chain.restarts()) {
        for (state, probability) in law.iter() {
            links[state].push(Link {
                source,
                probability,
                term: None,
            });
        }
    }
    links
        .iter_mut()
        .for_each(|links| links.sort_by_key(|link| link.term));
    links
}
