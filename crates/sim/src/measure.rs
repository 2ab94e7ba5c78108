//! The squared errors and the losses of a batch's runs.

use surestep_kernels::{Batch, Column, entries_per_row};
use surestep_sa::{Curvature, Error, QuadraticLoss, Row, Span};
use surestep_simd::{Aligned, Arithmetic, Isa, Several, Vectorised, as_vectors};

use crate::checked::Checked;
use crate::samples::Quantity;
use crate::simulation::{Loss, Simulation};

/// The most runs that are measured together: two of the widest vectors.
const MOST_LANES: usize = 16;

/// What measures a job's runs.
pub(crate) struct Meter<'a> {
    checked: &'a Checked<'a>,
    /// The span, if the squared error leaves out some directions that are updated only at first.
    transient_span: Option<&'a Span>,
    /// The entries of the loss's `H`, where it is written out.
    triangle: Triangle,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(checked: &'a Checked<'a>) -> Self {
        Self {
            checked,
            transient_span: checked.transient_span(),
            triangle: match checked.plan.loss {
                Some(Loss::Quadratic(loss)) => Triangle::of(loss),
                _ => Triangle::default(),
            },
        }
    }

    /// The time that one replica takes to be started and measured.
    pub(crate) fn nanoseconds_per_replica(plan: &Simulation<'_>) -> f64 {
        let dimension = plan.source.dimension() as f64;
        let checkpoints = plan.checkpoints.len() as f64;
        let peak_looks = plan.peak_interval().map_or(0, |every| plan.steps / every) as f64;
        let look = 1.0 + 0.15 * dimension;
        let loss = match plan.loss {
            None => 0.0,
            Some(Loss::Quadratic(loss)) => match loss.curvature() {
                Curvature::Diagonal(_) => 0.2 * dimension,
                Curvature::Dense(_) => 0.04 * dimension * dimension,
                Curvature::Rows { features, weights } => {
                    weights.len() as f64 * (0.2 + 0.07 * entries_per_row(features))
                }
            },
            Some(Loss::Output | Loss::ExcessOutput(_)) => 50.0 + 2.0 * dimension,
        };
        let losses = match plan.loss {
            Some(_) if plan.loss_curve => checkpoints + 1.0,
            _ => 2.0,
        };
        let start = 10.0 + 2.0 * dimension;
        let reading = 10.0 + 1.5 * dimension;
        let per_run = start + (checkpoints + peak_looks) * look + losses * (reading + loss);
        plan.schedules.len() as f64 * per_run
    }
}

/// Writes the records of one batch. Its runs count through each replica's schedules.
pub(crate) struct Recorder<'a> {
    meter: &'a Meter<'a>,
    records: &'a mut [f64],
    /// The errors of as many runs as two vectors have lanes, coordinate by coordinate.
    errors: Aligned,
    /// By run, the squared error that was measured last.
    squared_errors: Vec<f64>,
    /// By run, the largest of those that counted as a look for a peak.
    peaks: Vec<f64>,
    /// By run, the average of the steps that are left out of the average, if there are any.
    left_out: Vec<f64>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(meter: &'a Meter<'a>, records: &'a mut [f64]) -> Self {
        let checked = meter.checked;
        let runs = records.len() / checked.header.record_len();
        Self {
            meter,
            records,
            errors: Aligned::zeros(2 * checked.plan.instructions.width() * checked.dimension()),
            squared_errors: vec![0.0; runs],
            peaks: vec![0.0; runs],
            left_out: Vec::new(),
        }
    }

    pub(crate) fn look_for_peaks(&mut self, batch: &dyn Batch) {
        self.measure_errors(batch);
        self.raise_peaks();
    }

    /// Leaves the steps so far out of the averages.
    pub(crate) fn begin_averages(&mut self, batch: &dyn Batch) {
        let checked = self.meter.checked;
        let mut averages = vec![0.0; self.peaks.len() * checked.dimension()];
        for (run, values) in averages.chunks_mut(checked.dimension()).enumerate() {
            read(
                checked,
                batch,
                &[],
                run,
                Some(checked.plan.average_from),
                Column { values, stride: 1 },
            );
            // They are kept as seen from the first `θ*`, which may drift on.
            for (coordinate, value) in values.iter_mut().enumerate() {
                *value += batch.drift(run / checked.schedules(), coordinate);
            }
        }
        self.left_out = averages;
    }

    /// Records the checkpoint with this index, which the batch has just reached.
    pub(crate) fn record_checkpoint(
        &mut self,
        batch: &dyn Batch,
        index: usize,
    ) -> Result<(), Error> {
        let header = &self.meter.checked.header;
        if header.offset(Quantity::Loss(index)).is_some() {
            let losses = self.measure_losses(batch, None)?;
            header.write(self.records, Quantity::Loss(index), &losses);
        } else {
            self.measure_errors(batch);
        }
        header.write(self.records, Quantity::Error(index), &self.squared_errors);
        Ok(())
    }

    /// Records the peaks and the averages. It follows the last checkpoint.
    pub(crate) fn record_end(mut self, batch: &dyn Batch) -> Result<(), Error> {
        let Checked { plan, header, .. } = self.meter.checked;
        self.raise_peaks();
        header.write(self.records, Quantity::PeakError, &self.peaks);
        let losses = if plan.in_episodes {
            self.squared_errors.fill(f64::INFINITY);
            self.squared_errors.clone()
        } else {
            self.measure_losses(batch, Some(plan.steps))?
        };
        header.write(self.records, Quantity::AveragedLoss, &losses);
        header.write(self.records, Quantity::AveragedError, &self.squared_errors);
        Ok(())
    }

    fn raise_peaks(&mut self) {
        for (peak, &error) in self.peaks.iter_mut().zip(&self.squared_errors) {
            // Only an overflow leads to NaN.
            *peak = peak.max(if error.is_nan() { f64::INFINITY } else { error });
        }
    }

    /// Measures the squared error of each iterate, in the kernel's own layout if it can.
    fn measure_errors(&mut self, batch: &dyn Batch) {
        if self.meter.transient_span.is_some() || !batch.squared_errors(&mut self.squared_errors) {
            self.read_runs(batch, None, None, |_, _| {});
        }
    }

    /// Measures the squared error of each iterate, or of each average, and returns the losses.
    fn measure_losses(
        &mut self,
        batch: &dyn Batch,
        average_over: Option<u64>,
    ) -> Result<Vec<f64>, Error> {
        let checked = self.meter.checked;
        let mut losses = vec![0.0; self.peaks.len()];
        match checked.plan.loss {
            None => self.read_runs(batch, average_over, None, |_, _| {}),
            Some(Loss::Quadratic(loss)) => {
                self.read_runs(batch, average_over, Some(loss), |run, value| {
                    losses[run] = value
                });
            }
            Some(kind) => {
                match average_over {
                    None => self.measure_errors(batch),
                    _ => self.read_runs(batch, average_over, None, |_, _| {}),
                }
                let mut errors = vec![0.0; losses.len() * checked.dimension()];
                for (run, values) in errors.chunks_mut(checked.dimension()).enumerate() {
                    let out = Column { values, stride: 1 };
                    read(checked, batch, &self.left_out, run, average_over, out);
                }
                let outputs = batch.output_errors(&errors, average_over.is_some());
                for (loss, output) in losses.iter_mut().zip(outputs.ok_or(Error::NoOutput)?) {
                    *loss = match kind {
                        Loss::ExcessOutput(floor) => output.excess + floor,
                        _ => output.excess + output.at_origin,
                    };
                }
            }
        }
        Ok(losses)
    }

    /// Reads the runs into lanes, measures their squared errors, and hands on each one's loss.
    fn read_runs(
        &mut self,
        batch: &dyn Batch,
        average_over: Option<u64>,
        loss: Option<&QuadraticLoss>,
        mut take_loss: impl FnMut(usize, f64),
    ) {
        let checked = self.meter.checked;
        let lanes = 2 * checked.plan.instructions.width();
        for (chunk, squared_errors) in self.squared_errors.chunks_mut(lanes).enumerate() {
            let runs = (chunk * lanes..).take(squared_errors.len()).enumerate();
            for (lane, run) in runs.clone() {
                let out = Column {
                    values: &mut self.errors[lane..],
                    stride: lanes,
                };
                read(checked, batch, &self.left_out, run, average_over, out);
            }
            let work = Measure {
                meter: self.meter,
                loss,
                errors: &self.errors,
            };
            let [errors, losses] = checked.plan.instructions.run(work);
            for (lane, run) in runs {
                squared_errors[lane] = errors[lane];
                take_loss(run, losses[lane]);
            }
        }
    }
}

/// Writes a run's error, or its average over the steps taken without those that are `left_out`.
fn read(
    checked: &Checked<'_>,
    batch: &dyn Batch,
    left_out: &[f64],
    run: usize,
    average_over: Option<u64>,
    out: Column<'_>,
) {
    let Column { values, stride } = out;
    batch.read(
        run / checked.schedules(),
        run % checked.schedules(),
        average_over,
        Column { values, stride },
    );
    if let (Some(steps), Some(early)) =
        (average_over, left_out.chunks(checked.dimension()).nth(run))
    {
        let share = checked.plan.average_from as f64 / (steps - checked.plan.average_from) as f64;
        for (coordinate, (average, early)) in
            values.iter_mut().step_by(stride).zip(early).enumerate()
        {
            *average +=
                share * (*average + batch.drift(run / checked.schedules(), coordinate) - early);
        }
    }
}

/// The entries of `H` on and below the diagonal that are not zero. Those below it are doubled.
#[derive(Default)]
struct Triangle {
    /// Where each row ends among the entries.
    ends: Vec<usize>,
    columns: Vec<u32>,
    entries: Vec<f64>,
}

impl Triangle {
    fn of(loss: &QuadraticLoss) -> Self {
        let mut triangle = Self::default();
        for i in 0..loss.slope().len() {
            match loss.curvature() {
                Curvature::Diagonal(diagonal) => triangle.push(i, diagonal[i]),
                Curvature::Dense(matrix) => {
                    let column = matrix.col_as_slice(i);
                    (0..i).for_each(|j| triangle.push(j, 2.0 * column[j]));
                    triangle.push(i, column[i]);
                }
                Curvature::Rows { .. } => {}
            }
            triangle.ends.push(triangle.entries.len());
        }
        triangle
    }

    fn push(&mut self, column: usize, entry: f64) {
        if entry != 0.0 {
            self.columns.push(column as u32);
            self.entries.push(entry);
        }
    }
}

/// Gives the squared error and the loss in each lane of two vectors.
struct Measure<'a> {
    meter: &'a Meter<'a>,
    loss: Option<&'a QuadraticLoss>,
    errors: &'a [f64],
}

impl Vectorised<[[f64; MOST_LANES]; 2]> for Measure<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) -> [[f64; MOST_LANES]; 2] {
        let simd = Several::<_, 2>(simd);
        let errors: &[[S::f64s; 2]] = as_vectors(self.errors);
        let mut measures = [[0.0; MOST_LANES]; 2];

        let mut sum = simd.splat(0.0);
        if let Some(span) = self.meter.transient_span {
            for index in 0..span.recurrent() {
                let part = add_dot(simd, span.vector(index), errors, 0.0);
                sum = simd.add_product(part, part, sum);
            }
        } else {
            for &error in errors {
                sum = simd.add_product(error, error, sum);
            }
        }
        simd.store(&mut measures[0], 0, sum);

        let Some(loss) = self.loss else {
            return measures;
        };
        let triangle = &self.meter.triangle;
        let mut sum = simd.splat(loss.floor());
        let mut start = 0;
        for ((&error, &slope), &end) in errors.iter().zip(loss.slope()).zip(&triangle.ends) {
            let row = Row::Sparse(&triangle.columns[start..end], &triangle.entries[start..end]);
            sum = simd.add_product(error, add_dot(simd, row, errors, 2.0 * slope), sum);
            start = end;
        }
        if let Curvature::Rows { features, weights } = loss.curvature() {
            for &(index, weight) in weights {
                let value = add_dot(simd, features.row(index), errors, 0.0);
                sum = simd.add_product(simd.mul(simd.splat(weight), value), value, sum);
            }
        }
        simd.store(&mut measures[1], 0, sum);
        measures
    }
}

/// `offset + rowᵀx`, for the `x` in each lane.
#[inline(always)]
fn add_dot<A: Arithmetic>(simd: A, row: Row<'_>, x: &[A::V], offset: f64) -> A::V {
    let mut sum = simd.splat(offset);
    match row {
        Row::Unit(index) => sum = simd.add(sum, x[index]),
        Row::Dense(entries) => {
            for (&entry, &x) in entries.iter().zip(x) {
                sum = simd.add_product(simd.splat(entry), x, sum);
            }
        }
        Row::Sparse(indices, entries) => {
            for (&index, &entry) in indices.iter().zip(entries) {
                sum = simd.add_product(simd.splat(entry), x[index as usize], sum);
            }
        }
    }
    sum
}
