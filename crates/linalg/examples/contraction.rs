//! A mean step that stretches some vectors still contracts in the `Q`-norm.

use surestep_linalg::{
    Error, LyapunovNorm, ScaledProduct, combine, from_rows, identity, spectral_norm,
};

fn main() -> Result<(), Error> {
    let a = from_rows(&[vec![1.0, 10.0], vec![0.0, 3.0]])?;
    let norm = LyapunovNorm::new(a.as_ref())?;
    let step = norm.contraction_range();
    let update = combine(1.0, identity(2).as_ref(), -step, a.as_ref());
    println!(
        "a = {:.4}, κ_Q = {:.2}, step {step:.4}",
        norm.contraction_rate(),
        norm.condition_number()
    );
    println!("‖I − αA‖   = {:.6}", spectral_norm(update.as_ref())?);
    println!("‖I − αA‖_Q = {:.6}", norm.matrix_norm(update.as_ref()));

    let mut product = ScaledProduct::identity(2);
    for _ in 0..1_000_000 {
        product.premultiply(update.as_ref());
    }
    println!(
        "after a million steps, ln ‖(I − αA)ⁿ‖ = {:.1}",
        product.ln_norm()
    );
    Ok(())
}
