//! Random functions with nested loops, against the same steps taken one lane at a time.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use surestep_jit::{Builder, Frame, Value};
use surestep_simd::InstructionSet;

/// Some of them lie further from the first than a short offset reaches.
const MEMORY: usize = 10_000;
const POSITIONS: usize = 7;

/// Operands are indices among the vectors or the positions so far.
enum Step {
    Compute(usize, [usize; 4]),
    /// With the position and the offset, and whether one number fills the lanes.
    Load(usize, usize, bool),
    Store(usize, usize, usize),
    /// A position further on, round the circle.
    Turn(usize, usize),
    /// A position from the table of indices.
    Look(usize),
    /// With its turns, the vectors that it carries, and what they are at the end of a turn.
    Repeat(usize, Vec<[usize; 2]>, Vec<Step>),
}

fn steps(
    rng: &mut Rng,
    [mut vectors, mut positions]: [usize; 2],
    depth: usize,
) -> (Vec<Step>, usize) {
    let mut all = Vec::new();
    for _ in 0..rng.random_range(5..120) {
        let operands = [(); 4].map(|()| rng.random_range(0..vectors));
        let position = rng.random_range(0..positions);
        let offset = rng.random_range(0..20) + (MEMORY - 100) * usize::from(rng.random_bool(0.2));
        let step = match rng.random_range(0..50) {
            0 if depth < 2 => {
                let count = rng.random_range(0..45);
                let (body, within) = steps(rng, [vectors + count, positions + 1], depth + 1);
                let carried =
                    (0..count).map(|_| [rng.random_range(0..vectors), rng.random_range(0..within)]);
                let carried = carried.collect();
                Step::Repeat(rng.random_range(0..4), carried, body)
            }
            0..10 => Step::Load(position, offset, rng.random()),
            10..15 => Step::Store(position, offset, operands[0]),
            15..20 => Step::Turn(position, rng.random_range(0..POSITIONS)),
            20..22 => Step::Look(position),
            _ => Step::Compute(rng.random_range(0..26), operands),
        };
        match &step {
            Step::Compute(..) | Step::Load(..) => vectors += 1,
            Step::Turn(..) | Step::Look(_) => positions += 1,
            Step::Repeat(_, carried, _) => vectors += carried.len(),
            Step::Store(..) => {}
        }
        all.push(step);
    }
    all.extend(
        (0..vectors)
            .step_by(3)
            .map(|vector| Step::Store(0, 200 + 8 * vector, vector)),
    );
    (all, vectors)
}

const INDICES: [u32; POSITIONS] = [3, 6, 0, 5, 1, 4, 2];

/// The bit of the lanes that an operation shuffles by.
fn bit(operation: usize, width: usize) -> usize {
    (1 << (operation % 3)).min(width / 2)
}

fn write(
    code: &mut Builder,
    steps: &[Step],
    arguments: [Value; 2],
    vectors: &mut Vec<Value>,
    mut positions: Vec<Value>,
) {
    let [memory, indices] = arguments;
    for step in steps {
        match *step {
            Step::Compute(operation, operands) => {
                let [a, b, c, d] = operands.map(|at| vectors[at]);
                let bit = bit(operation, code.width());
                let sign_off = code.splat(f64::from_bits(u64::MAX >> 1));
                let size = code.and(a, sign_off);
                vectors.push(match operation {
                    0 | 1 => code.add(a, b),
                    2 | 3 => code.sub(a, b),
                    4 => code.mul(a, b),
                    5 => code.div(a, b),
                    6 => code.sqrt(size),
                    7..10 => code.add_product(a, b, c),
                    10..12 => code.sub_product(a, b, c),
                    12 => code.select_less(a, b, c, d),
                    13 => code.select_equal(a, size, c, d),
                    14..17 => code.blend(bit, a, b),
                    17..20 => code.cross(bit, a, b),
                    20..23 => code.cross(bit, a, a),
                    _ => code.spread(bit, operands[1] % 2 == 1, a),
                });
            }
            Step::Load(position, offset, is_broadcast) => {
                let address = memory.indexed(positions[position], 3).plus(8 * offset);
                code.prefetch(address);
                vectors.push(if is_broadcast {
                    code.broadcast(address)
                } else {
                    code.load(address)
                });
            }
            Step::Store(position, offset, vector) => {
                let index = code.scale(positions[position], 3);
                code.store(memory.indexed(index, 4).plus(8 * offset), vectors[vector]);
            }
            Step::Turn(position, by) => {
                let further = code.locate(positions[position].plus(by));
                positions.push(code.wrap(further, POSITIONS));
            }
            Step::Look(position) => {
                positions.push(code.load_index(indices.indexed(positions[position], 2)))
            }
            Step::Repeat(turns, ref carried, ref body) => {
                let mut own = vec![code.integer(0)];
                own.extend(carried.iter().map(|pair| vectors[pair[0]]));
                let end = code.integer(turns);
                code.begin_loop(end, own.iter_mut().collect());
                let mut within = [&vectors[..], &own[1..]].concat();
                write(
                    code,
                    body,
                    arguments,
                    &mut within,
                    [&positions[..], &own[..1]].concat(),
                );
                own = vec![code.locate(own[0].plus(1))];
                own.extend(carried.iter().map(|pair| within[pair[1]]));
                code.end_loop(own.iter_mut().collect());
                vectors.extend(&own[1..]);
            }
        }
    }
}

fn take(
    steps: &[Step],
    is_fused: bool,
    memory: &mut [f64],
    vectors: &mut Vec<Vec<f64>>,
    mut positions: Vec<usize>,
) {
    let width = vectors[0].len();
    let add_product = |a: f64, b: f64, c: f64| if is_fused { b.mul_add(c, a) } else { a + b * c };
    for step in steps {
        match *step {
            Step::Compute(operation, operands) => {
                let [a, b, c, d] = operands.map(|at| &vectors[at]);
                let bit = bit(operation, width);
                let of_lane = |i: usize| match operation {
                    0 | 1 => a[i] + b[i],
                    2 | 3 => a[i] - b[i],
                    4 => a[i] * b[i],
                    5 => a[i] / b[i],
                    6 => a[i].abs().sqrt(),
                    7..10 => add_product(a[i], b[i], c[i]),
                    10..12 => add_product(a[i], -b[i], c[i]),
                    12 => [d[i], c[i]][usize::from(a[i] < b[i])],
                    13 => [d[i], c[i]][usize::from(a[i] >= 0.0)],
                    14..17 => [a, b][usize::from(i & bit > 0)][i],
                    17..20 => [a, b][usize::from(i & bit > 0)][i ^ bit],
                    20..23 => a[i ^ bit],
                    _ => a[(i & !bit) + bit * (operands[1] % 2)],
                };
                vectors.push((0..width).map(of_lane).collect());
            }
            Step::Load(position, offset, is_broadcast) => {
                let numbers = &memory[positions[position] + offset..];
                vectors.push(
                    (0..width)
                        .map(|i| numbers[i * usize::from(!is_broadcast)])
                        .collect(),
                );
            }
            Step::Store(position, offset, vector) => {
                memory[6 * positions[position] + offset..][..width]
                    .copy_from_slice(&vectors[vector]);
            }
            Step::Turn(position, by) => positions.push((positions[position] + by) % POSITIONS),
            Step::Look(position) => positions.push(INDICES[positions[position]] as usize),
            Step::Repeat(turns, ref carried, ref body) => {
                let mut own: Vec<Vec<f64>> = carried
                    .iter()
                    .map(|pair| vectors[pair[0]].clone())
                    .collect();
                for turn in 0..turns {
                    let mut within = [&vectors[..], &own].concat();
                    take(
                        body,
                        is_fused,
                        memory,
                        &mut within,
                        [&positions[..], &[turn]].concat(),
                    );
                    own = carried.iter().map(|pair| within[pair[1]].clone()).collect();
                }
                vectors.extend(own);
            }
        }
    }
}

#[test]
fn random_functions_give_the_same_bits_as_a_plain_loop() {
    for seed in 0..300 {
        let rng = &mut Rng::seed_from_u64(seed);
        let (steps, _) = steps(rng, [1, 1], 0);
        let start: Vec<f64> = (0..MEMORY).map(|_| rng.random_range(-1.0..1.0)).collect();
        for instructions in InstructionSet::available() {
            let mut expected = start.clone();
            let is_fused = !instructions.is_portable();
            take(
                &steps,
                is_fused,
                &mut expected,
                &mut vec![start[..instructions.width()].to_vec()],
                vec![0],
            );
            for is_interpreted in [true, false] {
                let mut code = Builder::new(instructions);
                let arguments = [(); 2].map(|()| code.argument());
                let mut vectors = vec![code.lanes(|lane| start[lane])];
                let positions = vec![code.integer(0)];
                write(&mut code, &steps, arguments, &mut vectors, positions);
                let function = if is_interpreted {
                    code.finish().interpreted()
                } else {
                    code.finish()
                };
                let mut found = start.clone();
                // SAFETY: the plain loop has just touched the same places without a panic.
                unsafe {
                    Frame::new(function.into())
                        .call(&[found.as_mut_ptr() as usize, INDICES.as_ptr() as usize])
                };
                let is_same =
                    |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
                assert!(
                    found.iter().zip(&expected).all(is_same),
                    "seed {seed} on {instructions}, {is_interpreted}"
                );
            }
        }
    }
}
