use surestep_simd::{
    Aligned, Arithmetic, FourSums, InstructionSet, Isa, Several, Single, Vectorised,
};

/// Small halves, whose sums and products are exact.
fn numbers(seed: usize) -> Vec<f64> {
    (0..16)
        .map(|k| ((k * seed + 3) % 17) as f64 - 8.5)
        .collect()
}

#[inline(always)]
fn check_arithmetic<A: Arithmetic>(simd: A) {
    let [x, y, z] = [3, 5, 7].map(numbers);
    let [a, b, c] = [simd.load(&x, 0), simd.load(&y, 0), simd.load(&z, 0)];
    let check = |found: A::V, expected: fn(f64, f64, f64) -> f64| {
        let mut lanes = vec![0.0; A::WIDTH];
        simd.store(&mut lanes, 0, found);
        let expected: Vec<f64> = (0..A::WIDTH).map(|k| expected(x[k], y[k], z[k])).collect();
        assert_eq!(lanes, expected);
    };
    check(simd.add(a, b), |a, b, _| a + b);
    check(simd.sub(a, b), |a, b, _| a - b);
    check(simd.mul(a, b), |a, b, _| a * b);
    check(simd.div(a, b), |a, b, _| a / b);
    check(simd.max(a, b), |a, b, _| a.max(b));
    check(simd.sqrt(simd.abs(a)), |a, _, _| a.abs().sqrt());
    check(simd.add_product(a, b, c), |a, b, c| c + a * b);
    check(simd.sub_product(a, b, c), |a, b, c| c - a * b);
    assert_eq!(simd.sum(a), x[..A::WIDTH].iter().sum::<f64>());
}

struct Checks;

impl Vectorised for Checks {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        check_arithmetic(simd);
        check_arithmetic(Single(simd));
        check_arithmetic(Several::<_, 2>(simd));

        let rows = [2, 3, 5, 7].map(numbers);
        let vectors = rows.each_ref().map(|row| simd.load(row, 0));
        let mut sums = FourSums::default();
        simd.sum_four(vectors, simd.splat(3.0), &mut sums);
        for (index, row) in rows.iter().enumerate() {
            let in_every_lane = S::WIDTH as f64 * row[..S::WIDTH].iter().sum::<f64>();
            assert_eq!(simd.sum(simd.splat_sum(&sums, index)), 3.0 * in_every_lane);
            assert_eq!(simd.sum(simd.spread_sum(vectors[index])), in_every_lane);
        }
        let two = simd.sum_two(vectors[0], vectors[1]);
        for (index, &vector) in vectors[..2].iter().enumerate() {
            assert_eq!(
                simd.sum(simd.splat_of_two(two, index)),
                simd.sum(simd.spread_sum(vector))
            );
        }
        assert_eq!(simd.sum(simd.load_partial(&[4.0])), 4.0);
    }
}

#[test]
fn every_instruction_set_gives_what_scalars_give() {
    for instructions in InstructionSet::available() {
        instructions.run(Checks);
    }
}

#[test]
fn buffers_and_their_copies_start_on_a_cache_line() {
    for len in [1, 7, 1000] {
        let zeros = Aligned::zeros(len);
        assert_eq!(*zeros, vec![0.0; len]);
        assert_eq!(zeros.as_ptr().addr() % 64, 0);
        assert_eq!(zeros.clone().as_ptr().addr() % 64, 0);
    }
}
