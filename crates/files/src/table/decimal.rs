//! Plain decimals, read eight digits at a time. They have the bits that the full parser gives.

use super::records::Window;

/// The most decimals that are read.
const DECIMALS: usize = 19;

const TENS: [u64; DECIMALS + 1] = {
    let (mut powers, mut k) = ([1; DECIMALS + 1], 1);
    while k <= DECIMALS {
        powers[k] = 10 * powers[k - 1];
        k += 1;
    }
    powers
};

/// The leading 64 bits of `10^−k`, from `k = 1` on.
const TENTHS: [u64; DECIMALS + 1] = {
    let (mut powers, mut k) = ([0; DECIMALS + 1], 1);
    while k <= DECIMALS {
        powers[k] = ((1_u128 << (64 + TENS[k].ilog2())) / TENS[k] as u128) as u64;
        k += 1;
    }
    powers
};

const fn every_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The number in a cell with up to 7 digits before any point, and whether it has one. `None` leaves
/// the cell to the full parser.
#[inline(always)]
pub(super) fn plain(Window { bytes, length }: Window<'_>) -> Option<(f64, bool)> {
    let sign = usize::from(bytes[0] == b'-');
    let head = digits_at(bytes, sign)?;
    let whole = (others(head) | 1 << 63).trailing_zeros() as usize / 8;
    let (end, has_point) = (sign + whole, bytes[sign + whole] == b'.');
    let decimals = length.wrapping_sub(end + usize::from(has_point));
    if whole == 0 || decimals > DECIMALS * usize::from(has_point) {
        return None;
    }
    let leading = value(head << (64 - 8 * whole));
    let (size, faults) = if decimals <= 8 {
        let (fraction, faults) = group(bytes, end + 1, decimals)?;
        // Both are exact, so one division rounds correctly.
        let digits = (leading * TENS[decimals]).wrapping_add(fraction);
        (digits as i64 as f64 / TENS[decimals] as i64 as f64, faults)
    } else {
        // The last eight digits, and those between.
        let (last, before) = (digits_at(bytes, length - 8)?, decimals - 8);
        let (first, first_faults) = group(bytes, end + 1, before)?;
        let (middle, middle_faults) = group(bytes, end + 9, before.saturating_sub(8))?;
        let upper = first
            .wrapping_mul(TENS[before.saturating_sub(8)])
            .wrapping_add(middle);
        let fraction = upper.wrapping_mul(TENS[8]).wrapping_add(value(last));
        let digits = leading.checked_mul(TENS[decimals])?.checked_add(fraction)?;
        (
            scaled(digits, decimals)?,
            first_faults | middle_faults | others(last),
        )
    };
    let number = f64::from_bits(size.to_bits() | (sign as u64) << 63);
    (faults == 0).then_some((number, has_point))
}

/// Eight bytes, in which a digit becomes its value.
#[inline(always)]
fn digits_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?) ^ every_byte(b'0'))
}

/// The number in `count` bytes, or in eight if that is fewer, and the [`others`] among them.
#[inline(always)]
fn group(bytes: &[u8], at: usize, count: usize) -> Option<(u64, u64)> {
    let half = 32 - 4 * count.min(8);
    let digits = digits_at(bytes, at)? << half << half;
    Some((value(digits), others(digits)))
}

/// The top bit of each byte that is above 9.
#[inline(always)]
fn others(digits: u64) -> u64 {
    (((digits & every_byte(0x7f)) + every_byte(0x76)) | digits) & every_byte(0x80)
}

/// The number whose eight digits these bytes are, the lowest byte first.
#[inline(always)]
fn value(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// `digits·10^−decimals`, unless it is too near a tie to round from one product (Lemire, 2021).
#[inline(always)]
fn scaled(digits: u64, decimals: usize) -> Option<f64> {
    let shift = 63 - digits.checked_ilog2()?;
    // This falls short of the true value by less than 2.
    let high = ((u128::from(digits << shift) * u128::from(TENTHS[decimals])) >> 64) as u64;
    let half = 512 << (high >> 63);
    if (high + 2 - half) & (2 * half - 1) <= 2 {
        return None;
    }
    let exponent = 1023 + 1 - shift - TENS[decimals].ilog2();
    Some((high >> 1 | high & 1) as i64 as f64 * f64::from_bits(u64::from(exponent) << 52))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::RngExt;

    use super::*;

    fn read(cell: &str) -> Option<(f64, bool)> {
        let text = format!("{cell},{}", "7.".repeat(20));
        plain(Window {
            bytes: text.as_bytes().first_chunk().unwrap(),
            length: cell.len(),
        })
    }

    #[test]
    fn nearly_all_long_decimals_are_read_and_have_the_bits_of_the_full_parser() {
        let (rng, mut read_quickly) = (&mut surestep_markov::stream(1, 0), 0);
        for _ in 0..200_000 {
            let (decimals, length) = (rng.random_range(9..=DECIMALS), rng.random_range(1..=19));
            let digits = rng.random_range(1..TENS[length.min(decimals + 7)]);
            let cell = format!(
                "{}.{:0decimals$}",
                digits / TENS[decimals],
                digits % TENS[decimals]
            );
            if let Some((number, _)) = read(&cell) {
                assert_eq!(Ok(number), cell.parse(), "{cell}");
                read_quickly += 1;
            }
        }
        assert!(read_quickly > 198_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4096, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_short_decimal_has_the_bits_of_the_full_parser(cell in r"-?[0-9]{1,7}(\.[0-9]{0,8})?") {
            let (number, has_point) = read(&cell).unwrap();
            prop_assert_eq!(number.to_bits(), cell.parse::<f64>().unwrap().to_bits());
            prop_assert_eq!(has_point, cell.contains('.'));
        }

        #[test]
        fn no_other_cell_is_read_as_one(cell in r"[-.0-9e]{0,20}|-?[0-9]{0,9}\.?[0-9]{0,21}[ :/é.]?[0-9]?") {
            if let Some((number, _)) = read(&cell) {
                prop_assert_eq!(Ok(number), cell.parse());
            }
        }
    }
}
