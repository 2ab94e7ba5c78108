//! The key `features`, where it names families of functions of a state or an observation.

use surestep_formats::{Array, Domain, Error, Key, Shape, Value, forbid, if_given};
use surestep_td::{Bounds, Family, Function};

use super::keys::{FamilyKeys, FamilyName};
use super::section::Section;
use crate::limits;

type Features = Key<Value<FamilyKeys>>;

/// Whether the key holds a family, `"observations"`, or a list of those.
pub(super) fn are_families(features: &Features) -> bool {
    let is_family =
        |item: &Features| matches!(item.value, Value::Table(_)) || item.is_word("observations");
    features.items().iter().any(is_family)
}

/// One family, or a list of them. A function that two share, such as the constant, counts once.
pub(super) fn of_gaussian_state(section: &Section, size: usize) -> Result<Vec<Function>, Error> {
    let mut features = Vec::new();
    for key in section.require("features", &section.features)?.items() {
        let keys = family_keys(key)?;
        let functions = read_functions(section, key, keys, size)?;
        forbid(&keys.low, "to a log of observations")?;
        forbid(&keys.high, "to a log of observations")?;
        for function in functions {
            if !features.contains(&function) {
                features.push(function);
            }
        }
        limits::FUNCTIONS.check(features.len(), || key.place())?;
    }
    Ok(features)
}

/// The same for the observations of a log, which have `size` coordinates.
pub(super) fn of_observations(section: &Section, size: usize) -> Result<Vec<Family>, Error> {
    let mut families = Vec::new();
    let mut known = Vec::new();
    for key in section.require("features", &section.features)?.items() {
        if key.is_word("observations") {
            families.push(Family::Observations);
            continue;
        }
        let keys = family_keys(key)?;
        let corner = |key| if_given(key, |key| Array::vector_or_number(key, size));
        let bounds = Bounds {
            low: corner(&keys.low)?,
            high: corner(&keys.high)?,
        };
        families.push(match *keys.family {
            FamilyName::Tiles => Family::Tiles {
                tilings: key.require("tilings", &keys.tilings)?.0,
                tiles: key.require("tiles", &keys.tiles)?.0,
                bounds,
            },
            FamilyName::Fourier if bounds != Bounds::default() => {
                forbid(&keys.frequency, "without `low` and `high`")?;
                let order = key.require("order", &keys.order)?.0;
                Family::Cosines { order, bounds }
            }
            _ => {
                let mut functions = read_functions(section, key, keys, size)?;
                functions.retain(|function| !known.contains(function));
                known.extend(functions.iter().cloned());
                limits::FUNCTIONS.check(known.len(), || key.place())?;
                Family::Functions(functions)
            }
        });
    }
    Ok(families)
}

/// The keys of one family. Those that belong to another are refused.
fn family_keys(key: &Features) -> Result<&FamilyKeys, Error> {
    use FamilyName::{Fourier, Polynomial, Power, Radial, Tiles};
    let Value::Table(keys) = &key.value else {
        let expected = "a family, such as { family = \"polynomial\", degree = 2 }";
        return Err(key.wrong(expected));
    };
    let is = |family| *keys.family == family;
    if !is(Polynomial) {
        forbid(&keys.degree, "to the family `polynomial`")?;
    }
    if !is(Fourier) {
        forbid(&keys.order, "to the family `fourier`")?;
        forbid(&keys.frequency, "to the family `fourier`")?;
    }
    if !is(Radial) {
        forbid(&keys.centres, "to the family `radial`")?;
        forbid(&keys.width, "to the family `radial`")?;
    }
    if !is(Power) {
        forbid(&keys.exponents, "to the family `power`")?;
    }
    if !is(Tiles) {
        forbid(&keys.tilings, "to the family `tiles`")?;
        forbid(&keys.tiles, "to the family `tiles`")?;
    }
    if !is(Tiles) && !is(Fourier) {
        forbid(&keys.low, "to the families `tiles` and `fourier`")?;
        forbid(&keys.high, "to the families `tiles` and `fourier`")?;
    }
    Ok(keys)
}

fn read_functions(
    section: &Section,
    table: &Features,
    keys: &FamilyKeys,
    size: usize,
) -> Result<Vec<Function>, Error> {
    let functions = match *keys.family {
        FamilyName::Polynomial => {
            let degree = table.require("degree", &keys.degree)?.0;
            Function::polynomial(size, u32::try_from(degree).unwrap_or(u32::MAX))
        }
        FamilyName::Fourier => {
            let order = table.require("order", &keys.order)?.0;
            let frequency = keys.frequency.as_ref().map_or(1.0, |frequency| frequency.0);
            Function::fourier(size, order, frequency)
        }
        FamilyName::Radial => {
            let centres = table.require("centres", &keys.centres)?;
            let centres = Array::read(centres, Domain::FINITE, Shape::Any)?;
            let count = centres.entries.len() / size;
            if count == 0 || centres.shape != [count, size] && !(size == 1 && centres.is_vector()) {
                return Err(centres.wrong_shape(format!("[count, {size}]")));
            }
            let centres: Vec<_> = centres.entries.chunks(size).map(<[f64]>::to_vec).collect();
            Function::radial(&centres, table.require("width", &keys.width)?.0)
        }
        FamilyName::Tiles => {
            let expected = "another family, as `tiles` needs a log of observations";
            return Err(keys.family.wrong(expected));
        }
        FamilyName::Power => {
            let exponents = table.require("exponents", &keys.exponents)?;
            Function::power_growth(size, &Array::vector(exponents, None)?)
        }
    };
    functions.map_err(|error| section.explain(error, table.place()))
}
