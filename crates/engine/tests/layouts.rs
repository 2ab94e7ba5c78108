//! Every layout on every instruction set, against the rule's own machine one run at a time.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use surestep_engine::{
    CompiledRule, DenseTable, Jump, NO_ROW, Paths, Record, Runs, Sizes, Table, Tally, VectorLayout,
    Workload,
};
use surestep_rule::{BuiltIn, Definition, Family, Input, Line, Machine, Program, Rule, Setting};
use surestep_simd::InstructionSet;

const ROWS: usize = 200;
const STEPS: usize = 150;

/// Rows that are sparse, or else the windows of a series.
struct Features {
    rows: Vec<Vec<f64>>,
    dense: DenseTable,
    sparse: Option<(Vec<usize>, Vec<u32>, Vec<f64>)>,
}

impl Features {
    fn windows(rng: &mut Rng, dimension: usize, stride: usize) -> Self {
        let size = (dimension as f64).sqrt().recip();
        let series: Vec<f64> = (0..ROWS * stride + dimension - stride)
            .map(|_| rng.random_range(-size..size))
            .collect();
        Self {
            rows: series
                .windows(dimension)
                .step_by(stride)
                .map(Vec::from)
                .collect(),
            dense: DenseTable::new(&series, stride, dimension),
            sparse: None,
        }
    }

    fn sparse(rng: &mut Rng, dimension: usize) -> Self {
        let mut features = Self::windows(rng, dimension, dimension);
        let mut starts = vec![0];
        let mut indices = vec![];
        let mut values = vec![];
        for row in &mut features.rows {
            for (index, entry) in row.iter_mut().enumerate() {
                *entry *= 3.0 * f64::from(rng.random_bool(0.15));
                if *entry != 0.0 {
                    indices.push(index as u32);
                    values.push(*entry);
                }
            }
            starts.push(values.len());
        }
        features.sparse = Some((starts, indices, values));
        features
    }
}

/// A filter goes down the rows and now and then jumps. TD takes them at random.
struct Data<'a> {
    features: &'a Features,
    is_filter: bool,
    by_row: Vec<Record>,
    /// By path, with the present last.
    histories: Vec<Vec<Record>>,
    /// By prepared step and by path, the length of its history then.
    lengths: Vec<Vec<usize>>,
    jumps: Vec<Jump>,
    /// The chance that a filter jumps at a step after its first.
    jump_rate: f64,
    rng: Rng,
}

impl<'a> Data<'a> {
    fn new(features: &'a Features, program: &Program, paths: usize, jump_rate: f64) -> Self {
        let mut rng = Rng::seed_from_u64(5);
        let is_filter = program.setting().family() == Family::Filter;
        let record = |row: u32| {
            let ends = rng.random_bool(0.05);
            Record {
                features: row,
                next: if ends || is_filter {
                    NO_ROW
                } else {
                    rng.random_range(0..ROWS as u32)
                },
                reward: [rng.random(), rng.random()],
                weight: rng.random_range(0.0..1.6) * f64::from(rng.random_bool(0.95)),
                continues: f64::from(!ends),
            }
        };
        Self {
            by_row: (0..ROWS as u32).map(record).collect(),
            histories: vec![vec![Record::ZERO; 64]; paths],
            lengths: Vec::new(),
            jumps: Vec::new(),
            jump_rate,
            features,
            is_filter,
            rng,
        }
    }
}

impl Paths for Data<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        self.jumps.clear();
        self.lengths.clear();
        for step in 0..most.min(23) {
            for (path, history) in self.histories.iter_mut().enumerate() {
                let last = history[history.len() - 1].features;
                let mut row = self.rng.random_range(0..ROWS);
                if self.is_filter && (last == NO_ROW || self.rng.random_bool(self.jump_rate)) {
                    self.jumps.push(Jump { step, path });
                    history.extend((1..64).rev().map(|lag| self.by_row[(row + lag) % ROWS]));
                } else if self.is_filter {
                    row = (last as usize + ROWS - 1) % ROWS;
                }
                history.push(self.by_row[row]);
            }
            self.lengths
                .push(self.histories.iter().map(Vec::len).collect());
        }
        self.lengths.len()
    }

    fn record(&self, step: usize, path: usize, lag: usize) -> Record {
        self.histories[path][self.lengths[step][path] - 1 - lag]
    }

    fn jumps(&self) -> &[Jump] {
        &self.jumps
    }

    fn table(&self) -> Table<'_> {
        match &self.features.sparse {
            None => Table::Dense(&self.features.dense),
            Some((starts, indices, values)) => Table::Sparse {
                starts,
                indices,
                values,
            },
        }
    }
}

fn feed(machine: &mut Machine<1>, program: &Program, data: &Data<'_>, path: usize) {
    for lag in 0..=program.lag() {
        let record = data.record(0, path, lag);
        let row = |index: u32| match index {
            NO_ROW => vec![0.0; program.dimension()],
            _ => data.features.rows[index as usize].clone(),
        };
        for (input, values) in [
            (Input::Features, row(record.features)),
            (Input::Next, row(record.next)),
            (Input::Reward, vec![record.reward[0]]),
            (Input::ImaginaryReward, vec![record.reward[1]]),
            (Input::Rho, vec![record.weight]),
            (Input::Continues, vec![record.continues]),
        ] {
            if program.depth(input) >= Some(lag) {
                machine
                    .line_mut(input, lag)
                    .as_flattened_mut()
                    .copy_from_slice(&values);
            }
        }
    }
}

fn size(step: usize, schedule: usize) -> f64 {
    0.2 / (1.0 + schedule as f64 + 0.01 * step as f64)
}

fn start(dimension: usize) -> Vec<f64> {
    (0..dimension).map(|index| (index as f64).cos()).collect()
}

/// For each run: `θ`, its sum, the sum of the squared errors, and that on the datum after the last.
fn expected(
    program: &Program,
    features: &Features,
    [paths, schedules]: [usize; 2],
    jump_rate: f64,
) -> Vec<[Vec<f64>; 4]> {
    let mut data = Data::new(features, program, paths, jump_rate);
    let mut first = Machine::<1>::new(program);
    (first.line_mut(Line::THETA, 0).as_flattened_mut())
        .copy_from_slice(&start(program.dimension()));
    let mut machines = vec![first; paths * schedules];
    let blank = [vec![], vec![0.0; program.dimension()], vec![0.0], vec![]];
    let mut results = vec![blank; paths * schedules];
    for step in 0..=STEPS {
        data.prepare(1);
        for (run, (machine, result)) in machines.iter_mut().zip(&mut results).enumerate() {
            feed(machine, program, &data, run / schedules);
            machine.line_mut(Input::Alpha, 0)[0] = [size(step, run % schedules)];
            machine.evaluate();
            let [[real], [imaginary]] = machine.error();
            result[3] = vec![real * real + imaginary * imaginary];
            if step < STEPS {
                machine.commit();
                let theta = machine.line(Line::THETA, 0).as_flattened();
                result[0] = theta.to_vec();
                result[1]
                    .iter_mut()
                    .zip(theta)
                    .for_each(|(sum, weight)| *sum += weight);
                result[2][0] += result[3][0];
            }
        }
    }
    results
}

fn assert_close(found: &[f64], expected: &[f64], what: &str) {
    let scale = expected
        .iter()
        .fold(1.0, |most: f64, entry| most.max(entry.abs()));
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= 1e-10 * scale,
            "{what}: {found} for {expected}"
        );
    }
}

/// Returns the layouts that took the rule.
fn check(
    rule: &Rule,
    setting: &Setting,
    features: &Features,
    shape: [usize; 2],
) -> Vec<VectorLayout> {
    let program = rule.compile(setting).unwrap();
    // Data with an odd number of paths jump.
    let jump_rate = 0.02 * (shape[0] % 2) as f64;
    let expected = expected(&program, features, shape, jump_rate);
    let schedules = shape[1];
    let sizes: Vec<f64> = (0..(STEPS + 1) * schedules + Sizes::PADDING)
        .map(|index| size(index / schedules, index % schedules))
        .collect();
    let after = |steps: usize| Sizes {
        values: &sizes[steps * schedules..],
        stride: schedules,
    };
    let mut layouts = Vec::new();
    for (layout, tally) in VectorLayout::ALL
        .into_iter()
        .flat_map(|l| [(l, Tally::Theta), (l, Tally::Errors)])
    {
        for instructions in InstructionSet::available() {
            let workload = Workload {
                jumps: jump_rate > 0.0,
                tally,
                instructions,
                ..Workload::new(schedules)
            };
            let Some(compiled) = CompiledRule::new(&program, layout, workload) else {
                continue;
            };
            layouts.push(layout);
            let what = format!(
                "{} in {layout:?} on {instructions}, {setting:?}",
                rule.name()
            );
            let mut data = Data::new(features, &program, shape[0], jump_rate);
            let mut runs = Runs::new(&compiled, &start(program.dimension()), shape[0], &data);
            runs.advance(&mut data, 41, after(0));
            runs = runs.clone();
            runs.advance(&mut data, STEPS - 41, after(41));
            data.prepare(1);
            let errors = runs.errors(&data, &[], after(STEPS));
            assert_eq!(
                errors.len(),
                runs.count() * usize::from(!layout.is_sparse())
            );
            let mut found = vec![0.0; program.dimension()];
            for (run, [theta, sum, energy, error]) in expected.iter().enumerate() {
                runs.theta(run, &mut found);
                assert_close(&found, theta, &what);
                runs.sum_of_theta(run, &mut found);
                match tally {
                    Tally::Theta => assert_close(&found, sum, &what),
                    Tally::Errors => assert_close(&runs.take_errors(run), energy, &what),
                }
                assert_close(errors.get(run..).unwrap_or_default(), error, &what);
            }
        }
    }
    layouts
}

fn built_in(family: Family) -> impl Iterator<Item = Rule> {
    BuiltIn::all()
        .filter(move |own| own.family() == family)
        .map(|own| own.rule())
}

#[test]
fn every_rule_for_td_runs_as_its_machine_does() {
    let rng = &mut Rng::seed_from_u64(1);
    for rule in built_in(Family::Td) {
        for (dimension, lambda, shape) in [
            (1, 0.5, [1, 1]),
            (3, 0.5, [2, 67]),
            (6, 0.0, [11, 1]),
            (21, 0.9, [3, 13]),
            (173, 0.7, [3, 2]),
        ] {
            let setting = Setting::td(dimension, 0.9)
                .lambda(lambda)
                .on_policy(rule.definition().on_policy);
            let dense = Features::windows(rng, dimension, dimension);
            assert!(check(&rule, &setting, &dense, shape).contains(&VectorLayout::Sparse));
            check(&rule, &setting, &Features::sparse(rng, dimension), shape);
        }
        let setting = Setting::td(9, 0.9)
            .lambda(0.7)
            .on_policy(rule.definition().on_policy);
        check(
            &rule,
            &setting.trace_length(Some(3)),
            &Features::sparse(rng, 9),
            [70, 1],
        );
    }
}

#[test]
fn every_filter_runs_as_its_machine_does() {
    let rng = &mut Rng::seed_from_u64(2);
    let path = vec![0.1, 0.6, 0.0, -0.3, 0.2, 0.1, 0.05];
    let long = Rule::built_in("filtered-x")
        .unwrap()
        .with_parameter("secondary_path", path);
    for rule in built_in(Family::Filter).chain([long.unwrap()]) {
        for (weights, is_complex, shape) in [
            (5, false, [9, 2]),
            (17, false, [1, 1]),
            (5, true, [2, 9]),
            (7, false, [22, 1]),
            (203, true, [3, 3]),
            (450, false, [2, 2]),
        ] {
            let setting = Setting::filter(weights)
                .complex(is_complex)
                .normalized(Some(0.5));
            let features = Features::windows(rng, setting.dimension(), 1 + usize::from(is_complex));
            check(&rule, &setting, &features, shape);
        }
        check(
            &rule,
            &Setting::filter(12),
            &Features::sparse(rng, 12),
            [3, 1],
        );
    }
}

#[test]
fn unusual_rules_run_as_their_machines_do() {
    let rng = &mut Rng::seed_from_u64(3);
    let delta = "delta = reward + gamma*dot(next, theta) - dot(x, theta)\n";
    for (text, is_sparse) in [
        // Two vectors that are added to each other.
        (
            "old = u\nu = 0.5*u + 0.1*theta + delta*x\ntheta += alpha*(old - 0.2*theta)",
            false,
        ),
        // Numbers that swap, and every kind of arithmetic on them.
        (
            "c = a\na = max(abs(reward - b), 0.3)/rho\nb = min(sqrt(c), sqrt(reward - 0.5))\n\
             theta += alpha*min(a, 2)*delta*x + every(3)*past(alpha, 2)*min(past(b, 3), 1)*delta*next",
            true,
        ),
        // More terms than one pass adds, and a square.
        (
            "u = 0.3*u + x + 0.1*next + 0.2*past(x, 1) + 0.3*past(next, 2) + rho*past(x, 3)\n\
             theta += alpha*(delta - 0.1*dot(u, theta))*u/(1 + dot(u, u))",
            true,
        ),
        (
            "theta += alpha*(delta*list*x - 0.1*fir(taps, theta))",
            false,
        ),
    ] {
        let list: Vec<f64> = (1..=10).map(|index| 0.1 * f64::from(index)).collect();
        let definition = Definition::new(format!("{delta}{text}"))
            .vector("u")
            .number("a")
            .number("b");
        let definition = definition
            .parameter("list", list)
            .parameter("taps", vec![0.5, 0.2, 0.1, 0.1, 0.1, 0.1]);
        let rule = Rule::new(definition).unwrap();
        for features in [Features::windows(rng, 10, 10), Features::sparse(rng, 10)] {
            let layouts = check(&rule, &Setting::td(10, 0.9), &features, [5, 3]);
            assert_eq!(layouts.contains(&VectorLayout::Sparse), is_sparse, "{text}");
        }
    }
}
