//! The samples of a recording, lined up so that one position names a window and its desired output.

use std::ops::Range;

use surestep_sa::{Error, FeatureTable};

/// The window at the position `j` holds `input[j..j + taps]` of each input, and is to give
/// `desired[j]`. A missing sample is stored as 0, and no stretch holds a window that has one.
#[derive(Debug)]
pub(crate) struct Windows {
    pub inputs: Vec<Vec<f64>>,
    pub desired: Vec<f64>,
    /// The imaginary parts of a complex filter's desired output. Its `inputs` are the real and the
    /// imaginary part of each in turn.
    pub imaginary: Option<Vec<f64>>,
    /// `1/(epsilon + ‖u‖²)` at each position, for NLMS.
    pub weights: Option<Vec<f64>>,
    /// The runs of positions whose windows are whole.
    pub stretches: Vec<Range<usize>>,
    pub taps: usize,
    pub intercept: bool,
}

impl Windows {
    /// Takes samples in which NaN marks what is missing. Each input is `taps − 1` longer than `desired`,
    /// which lists its real part and, for a complex filter, its imaginary part.
    pub fn new(
        mut inputs: Vec<Vec<f64>>,
        mut desired: Vec<Vec<f64>>,
        taps: usize,
        intercept: bool,
    ) -> Self {
        let mut stretches: Vec<Range<usize>> = Vec::new();
        let mut unbroken = 0;
        for newest in 0..desired[0].len() + taps - 1 {
            let missing = inputs.iter().any(|input| input[newest].is_nan());
            unbroken = if missing { 0 } else { unbroken + 1 };
            if unbroken < taps || desired[0][newest + 1 - taps].is_nan() {
                continue;
            }
            let position = newest + 1 - taps;
            match stretches.last_mut() {
                Some(stretch) if stretch.end == position => stretch.end += 1,
                _ => stretches.push(position..position + 1),
            }
        }
        let samples = inputs.iter_mut().chain(&mut desired).flatten();
        samples
            .filter(|sample| sample.is_nan())
            .for_each(|sample| *sample = 0.0);
        Self {
            inputs,
            desired: desired.remove(0),
            imaginary: desired.pop(),
            weights: None,
            stretches,
            taps,
            intercept,
        }
    }

    pub fn dimension(&self) -> usize {
        self.inputs.len() * self.taps + self.parts() * usize::from(self.intercept)
    }

    /// The real numbers in a sample.
    pub fn parts(&self) -> usize {
        1 + usize::from(self.imaginary.is_some())
    }

    /// The size of the desired output at a position.
    pub fn desired_size(&self, position: usize) -> f64 {
        let real = self.desired[position];
        self.imaginary
            .as_ref()
            .map_or(real.abs(), |parts| real.hypot(parts[position]))
    }

    /// The positions of the whole windows, in the order of time.
    pub fn whole(&self) -> impl Iterator<Item = usize> + '_ {
        self.stretches.iter().cloned().flatten()
    }

    pub fn weight(&self, position: usize) -> f64 {
        self.weights
            .as_ref()
            .map_or(1.0, |weights| weights[position])
    }

    /// Whether the windows overlap in the [`table`](Self::table), as those of one input do.
    pub fn overlap(&self) -> bool {
        self.dimension() == self.parts() * self.taps
    }

    /// `‖u‖²` at each position.
    ///
    /// The series is cut into blocks of `taps` samples, so that a window is the end of one block and
    /// the start of the next. Nothing is subtracted, so a loud passage leaves no error in a quiet one.
    pub fn powers(&self) -> Vec<f64> {
        let mut powers = vec![f64::from(self.intercept); self.desired.len()];
        for input in &self.inputs {
            for (index, powers) in powers.chunks_mut(self.taps).enumerate() {
                let (block, after) = input[index * self.taps..].split_at(self.taps);
                let mut sum: f64 = block[powers.len()..].iter().map(|x| x * x).sum();
                for (power, sample) in powers.iter_mut().zip(block).rev() {
                    sum += sample * sample;
                    *power += sum;
                }
                sum = 0.0;
                for (power, sample) in powers[1..].iter_mut().zip(after) {
                    sum += sample * sample;
                    *power += sum;
                }
            }
        }
        powers
    }

    /// The row of the [`table`](Self::table) that holds the window at a position, and the reverse.
    pub fn mirrored(&self, index: usize) -> usize {
        self.desired.len() - 1 - index
    }

    /// The windows as rows, each input's newest sample first. The newest window comes first, so that
    /// the rows of a single input can overlap.
    pub fn table(&self) -> Result<FeatureTable, Error> {
        if self.overlap() {
            let newest_first = (0..self.inputs[0].len()).rev();
            let values = newest_first.flat_map(|at| self.inputs.iter().map(move |part| part[at]));
            return FeatureTable::sliding_by(self.parts(), self.dimension(), values.collect());
        }
        if self.parts() == 1 {
            let reversed = |input: &Vec<f64>| input.iter().rev().copied().collect();
            let inputs: Vec<Vec<f64>> = self.inputs.iter().map(reversed).collect();
            let ones = self.intercept.then(|| vec![1.0; self.desired.len()]);
            let series = inputs.iter().map(|input| (&input[..], self.taps));
            let series: Vec<_> = series
                .chain(ones.as_deref().map(|ones| (ones, 1)))
                .collect();
            return FeatureTable::windows(&series);
        }
        let mut values = Vec::with_capacity(self.desired.len() * self.dimension());
        for position in (0..self.desired.len()).rev() {
            for parts in self.inputs.chunks(2) {
                let ages = (position..position + self.taps).rev();
                values.extend(ages.flat_map(|at| parts.iter().map(move |part| part[at])));
            }
            if self.intercept {
                values.extend([1.0, 0.0]);
            }
        }
        FeatureTable::from_rows(self.dimension(), values)
    }
}
