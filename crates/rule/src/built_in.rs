use include_dir::{Dir, include_dir};

use crate::{Error, Family};

static FOLDERS: [(Family, Dir<'static>); 2] = [
    (Family::Td, include_dir!("$CARGO_MANIFEST_DIR/rules/td")),
    (
        Family::Filter,
        include_dir!("$CARGO_MANIFEST_DIR/rules/filters"),
    ),
];

/// A rule that comes with the library. Each is one file of the folder `rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltIn {
    name: &'static str,
    family: Family,
    text: &'static str,
}

impl BuiltIn {
    /// Those for TD and then those for filters, each in the order of their names.
    pub fn all() -> impl Iterator<Item = Self> {
        FOLDERS.iter().flat_map(|(family, folder)| {
            let files = folder.files().filter_map(|file| {
                Some(Self {
                    name: file.path().to_str()?.strip_suffix(".toml")?,
                    family: *family,
                    text: file.contents_utf8()?,
                })
            });
            let mut rules: Vec<Self> = files.collect();
            rules.sort_by_key(|rule| rule.name);
            rules
        })
    }

    /// The rule of this name, in any letter case, and with `_` or a space for `-`.
    pub fn named(name: &str) -> Result<Self, Error> {
        let spelled = name.trim().to_lowercase().replace(['_', ' '], "-");
        Self::all()
            .find(|rule| rule.name == spelled)
            .ok_or_else(|| Error::NoSuchRule {
                name: name.to_owned(),
                known: Self::all().map(|rule| rule.name.to_owned()).collect(),
            })
    }

    /// The rule of this name for a kind of problem. For a filter, `td` is `lms`.
    pub fn for_family(name: &str, family: Family) -> Result<Self, Error> {
        let found = Self::named(name)?;
        if found == Self::plain(Family::Td) {
            return Ok(Self::plain(family));
        }
        found.check_family(family).map(|()| found)
    }

    /// The rule that a problem has by default: TD(λ) or LMS.
    pub fn plain(family: Family) -> Self {
        let name = match family {
            Family::Td => "td",
            Family::Filter => "lms",
        };
        Self::named(name).expect("the plain rules are built in")
    }

    /// Its name, such as `tdc`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The kind of problem that it is for.
    pub fn family(&self) -> Family {
        self.family
    }

    /// One sentence on what it is.
    pub fn summary(&self) -> &'static str {
        let first = self.text.lines().next().unwrap_or_default();
        first.trim_start_matches('#').trim()
    }

    /// Its `[algorithm]` table, to paste into a problem file and edit.
    pub fn text(&self) -> &'static str {
        self.text
    }

    pub(crate) fn check_family(&self, family: Family) -> Result<(), Error> {
        if self.family == family {
            return Ok(());
        }
        Err(Error::WrongFamily {
            name: self.name.to_owned(),
            family: self.family,
        })
    }
}
