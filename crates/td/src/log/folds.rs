//! Cross-validation on a log: TD learns from some episodes, and is scored on the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use surestep_sa::QuadraticLoss;
use surestep_sa::check::check_index;

use super::episodes::Episodes;
use super::returns::Returns;
use crate::error::{Error, check};
use crate::method::{ErrorTarget, Td};
use crate::note::Note;

/// An episode, or a contiguous block of a long one.
#[derive(Clone, Debug)]
struct Piece {
    steps: Range<usize>,
    starts_episode: bool,
    /// The fold that scores it, unless none of its returns is known.
    fold: Option<usize>,
}

/// A log divided into folds, each of which holds out another part of it.
#[derive(Clone, Debug)]
pub struct Folds {
    episodes: Episodes,
    returns: Vec<Option<f64>>,
    pieces: Vec<Piece>,
    count: usize,
    notes: Vec<Note>,
}

/// One division of a log into what is learned from and what is scored.
#[derive(Clone, Debug)]
pub struct Fold {
    /// The episodes to learn from. [`Td::replay`] turns them into a source.
    pub learned: Episodes,
    /// The mean of `(ψᵀθ − return)²` over the other transitions. It is a loss of `θ` itself, as if
    /// `θ*` were 0.
    pub loss: QuadraticLoss,
    /// The number of transitions in that mean.
    pub scored_rows: usize,
}

impl Td {
    /// Divides a log into `count` folds of about the same size, or fewer if it has few episodes.
    ///
    /// Episodes are dealt out in turn, so each fold has some from every part of the log. One that is
    /// half as long again as a fold is split into contiguous blocks first.
    ///
    /// The returns are found here, once. Those that a cut hides are left out or completed by a linear
    /// fit, and those of another policy are corrected by their weights; [`Folds::notes`] says which.
    pub fn folds(&self, episodes: &Episodes, count: usize) -> Result<Folds, Error> {
        let name = "the number of folds";
        check(name, count as f64, "at least 2", count >= 2)?;
        self.check_log(episodes)?;
        let returns = Returns::of(episodes, self.discount())?;
        let scored = |steps: &Range<usize>| returns.by_step[steps.clone()].iter().flatten().count();
        let total = scored(&(0..episodes.rows()));
        let count = count.min(total);

        let mut sizes: BinaryHeap<_> = (0..count).map(|fold| Reverse((0, fold))).collect();
        let mut pieces = Vec::new();
        for episode in episodes.sequence.episodes() {
            // The known returns of an episode are its first ones.
            let known = scored(&episode);
            let parts = ((2 * known * count + total) / (2 * total)).max(1);
            let boundary = |part: usize| match part {
                _ if part == parts => episode.end,
                _ => episode.start + known * part / parts,
            };
            for part in 0..parts {
                let steps = boundary(part)..boundary(part + 1);
                let smallest = sizes.peek_mut().filter(|_| known > 0);
                let fold = smallest.map(|mut smallest| {
                    let Reverse((size, fold)) = &mut *smallest;
                    *size += scored(&steps);
                    *fold
                });
                pieces.push(Piece {
                    steps,
                    starts_episode: part == 0,
                    fold,
                });
            }
        }
        if pieces.len() < 2 {
            return Err(Error::TooShortToHoldOut);
        }
        Ok(Folds {
            episodes: episodes.clone(),
            returns: returns.by_step,
            pieces,
            count: sizes.iter().filter(|Reverse((size, _))| *size > 0).count(),
            notes: returns.notes,
        })
    }
}

impl Folds {
    /// The number of folds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// What the losses are measured against.
    pub fn error_target(&self) -> ErrorTarget {
        ErrorTarget::Returns
    }

    /// What the user should be told about the returns.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The episodes that the fold at `index` learns from. They are a copy, but for their features.
    pub fn learned(&self, index: usize) -> Result<Episodes, Error> {
        check_index("fold", index, self.count)?;
        let mut learned: Vec<Range<usize>> = Vec::new();
        for piece in self.pieces.iter().filter(|piece| piece.fold != Some(index)) {
            match learned.last_mut() {
                Some(last) if last.end == piece.steps.start && !piece.starts_episode => {
                    last.end = piece.steps.end;
                }
                _ => learned.push(piece.steps.clone()),
            }
        }
        Ok((self.episodes).with_sequence(self.episodes.sequence.select(learned)?))
    }

    /// The fold at `index`, from 0. It takes one pass over the log.
    pub fn fold(&self, index: usize) -> Result<Fold, Error> {
        let learned = self.learned(index)?;
        let held_out = self.pieces.iter().filter(|piece| piece.fold == Some(index));
        let features = &self.episodes.features;
        let data = self.episodes.sequence.data();
        let scored: Vec<(u32, f64)> = (held_out.flat_map(|piece| piece.steps.clone()))
            .filter_map(|step| Some((data[step].row, self.returns[step]?)))
            .collect();
        let share = (scored.len() as f64).recip();
        let terms = (scored.iter()).map(|&(row, target)| (row as usize, share, target));
        let origin = vec![0.0; features.dimension()];
        Ok(Fold {
            learned,
            loss: QuadraticLoss::over_rows(features.clone(), terms, &origin)?,
            scored_rows: scored.len(),
        })
    }
}
