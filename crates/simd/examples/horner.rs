//! Evaluates the series of `e^x` at sixteen points, on each instruction set of this processor.

use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, Vectorised, vectors};

/// Replaces each point by the sum of the first twenty terms there.
struct Exponential<'a>(&'a mut [f64]);

impl Vectorised for Exponential<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let one = simd.splat(1.0);
        for x in vectors(self.0) {
            let mut sum = one;
            for k in (1..20).rev() {
                sum = simd.add_product(simd.div(*x, simd.splat(f64::from(k))), sum, one);
            }
            *x = sum;
        }
    }
}

fn main() {
    let points: Vec<f64> = (1..=16).map(|k| f64::from(k) / 16.0).collect();
    for instructions in InstructionSet::available() {
        let mut values = Aligned::from_slice(&points);
        instructions.run(Exponential(&mut values));
        println!(
            "{instructions}, {} lanes: e = {}",
            instructions.width(),
            values[15]
        );
    }
}
