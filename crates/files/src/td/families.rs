//! The key `features`, where it names families of functions of a state or an observation.

use surestep_td::{Bounds, Family, Function};

use super::keys::{FamilyKeys, FamilyName};
use super::section::Section;
use crate::limits;
use surestep_formats::array::{Array, Shape};
use surestep_formats::domain::Domain;
use surestep_formats::error::Error;
use surestep_formats::keys::{Document, Key, Value, given};
use surestep_formats::labels::Labels;

type Features = Key<Value<FamilyKeys>>;

/// Whether the key holds a family, `"observations"`, or a list of those.
pub(super) fn are_families(features: &Features) -> bool {
    (features.items().iter()).any(|item| matches!(item.value, Value::Table(_)) || is_identity(item))
}

fn is_identity(item: &Features) -> bool {
    (item.as_text()).is_some_and(|text| text.eq_ignore_ascii_case("observations"))
}

/// One family, or a list of them. A function that two share, such as the constant, counts once.
pub(super) fn of_gaussian_state(
    section: &Section<'_>,
    size: usize,
) -> Result<Vec<Function>, Error> {
    let document = section.document;
    let mut features = Vec::new();
    for key in section.require("features", &section.keys.features)?.items() {
        let keys = family_keys(document, key)?;
        let functions = read_functions(section, key.at(), keys, size)?;
        document.forbid(&keys.low, "to a log of observations")?;
        document.forbid(&keys.high, "to a log of observations")?;
        for function in functions {
            if !features.contains(&function) {
                features.push(function);
            }
        }
        limits::FUNCTIONS.check(features.len(), || document.place(key))?;
    }
    Ok(features)
}

/// The same for the observations of a log, which have `size` coordinates.
pub(super) fn of_observations(section: &Section<'_>, size: usize) -> Result<Vec<Family>, Error> {
    let document = section.document;
    let mut families = Vec::new();
    let mut known = Vec::new();
    for key in section.require("features", &section.keys.features)?.items() {
        if is_identity(key) {
            families.push(Family::Observations);
            continue;
        }
        let keys = family_keys(document, key)?;
        let corner = |corner: &Option<Key<Value>>| {
            let read = |corner| Array::vector_or_number(document, corner, size);
            corner.as_ref().map(read).transpose()
        };
        let bounds = Bounds {
            low: corner(&keys.low)?,
            high: corner(&keys.high)?,
        };
        families.push(match *keys.family {
            FamilyName::Tiles => Family::Tiles {
                tilings: document.require(key, "tilings", &keys.tilings)?.0,
                tiles: document.require(key, "tiles", &keys.tiles)?.0,
                bounds,
            },
            FamilyName::Fourier if bounds != Bounds::default() => {
                document.forbid(&keys.frequency, "without `low` and `high`")?;
                let order = document.require(key, "order", &keys.order)?.0;
                Family::Cosines { order, bounds }
            }
            _ => {
                let mut functions = read_functions(section, key.at(), keys, size)?;
                functions.retain(|function| !known.contains(function));
                known.extend(functions.iter().cloned());
                limits::FUNCTIONS.check(known.len(), || document.place(key))?;
                Family::Functions(functions)
            }
        });
    }
    Ok(families)
}

/// The keys of one family. Those that belong to another are refused.
fn family_keys<'a>(document: &Document, key: &'a Features) -> Result<&'a FamilyKeys, Error> {
    use FamilyName::{Fourier, Polynomial, Power, Radial, Tiles};
    let Value::Table(keys) = &key.value else {
        let expected = "a family, such as { family = \"polynomial\", degree = 2 }";
        return Err(document.wrong(key, expected));
    };
    let only = |owners: &[FamilyName], when, own: &[_]| match owners.contains(&keys.family) {
        true => Ok(()),
        false => document.forbid_all(own, when),
    };
    let degree = [given(&keys.degree)];
    let waves = [given(&keys.order), given(&keys.frequency)];
    let bumps = [given(&keys.centres), given(&keys.width)];
    let grids = [given(&keys.tilings), given(&keys.tiles)];
    let corners = [given(&keys.low), given(&keys.high)];
    only(&[Polynomial], "to the family `polynomial`", &degree)?;
    only(&[Fourier], "to the family `fourier`", &waves)?;
    only(&[Radial], "to the family `radial`", &bumps)?;
    only(&[Power], "to the family `power`", &[given(&keys.exponents)])?;
    only(&[Tiles], "to the family `tiles`", &grids)?;
    only(
        &[Tiles, Fourier],
        "to the families `tiles` and `fourier`",
        &corners,
    )?;
    Ok(keys)
}

fn read_functions(
    section: &Section<'_>,
    table: Key<()>,
    keys: &FamilyKeys,
    size: usize,
) -> Result<Vec<Function>, Error> {
    let document = section.document;
    let functions = match *keys.family {
        FamilyName::Polynomial => {
            let degree = document.require(&table, "degree", &keys.degree)?.0;
            Function::polynomial(size, u32::try_from(degree).unwrap_or(u32::MAX))
        }
        FamilyName::Fourier => {
            let order = document.require(&table, "order", &keys.order)?.0;
            Function::fourier(
                size,
                order,
                keys.frequency.as_ref().map_or(1.0, |frequency| frequency.0),
            )
        }
        FamilyName::Radial => {
            let centres = document.require(&table, "centres", &keys.centres)?;
            let centres = Array::read(document, centres, Domain::FINITE, Shape::Any)?;
            let count = centres.entries.len() / size;
            if count == 0 || centres.shape != [count, size] && !(size == 1 && centres.is_vector()) {
                return Err(centres.wrong_shape(format!("[count, {size}]")));
            }
            let centres: Vec<_> = centres.entries.chunks(size).map(<[f64]>::to_vec).collect();
            Function::radial(&centres, document.require(&table, "width", &keys.width)?.0)
        }
        FamilyName::Tiles => {
            let expected = "another family, as `tiles` needs a log of observations";
            return Err(document.wrong(&keys.family, expected));
        }
        FamilyName::Power => {
            let exponents = document.require(&table, "exponents", &keys.exponents)?;
            Function::power_growth(size, &Array::vector(document, exponents, None)?)
        }
    };
    functions.map_err(|error| section.explain(error, &Labels::default(), document.place(&table)))
}
