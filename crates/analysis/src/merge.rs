//! Joins the shares of a simulation or of a comparison.

use std::collections::BTreeMap;

use surestep_answer::{Answer, ReadError, Shard, Share};
use surestep_sim::{MergeError, Samples};

use crate::summarise::{Runs, add_simulation};

/// What keeps shards from being joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Fault {
    #[error("{0} cannot be read: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0} {1}")]
    Unparsed(String, ReadError),
    #[error("{0} is not a shard: `simulate` and `compare` write those with --shard I/N")]
    NotAShard(String),
    #[error("{0} is damaged: it does not hold the replicas or the rows of its share")]
    Damaged(String),
    #[error("{file} is of another {what} than {model}")]
    OtherRun {
        file: String,
        model: String,
        what: &'static str,
    },
    #[error("{file} repeats the shard {share}, which is in {first}")]
    Repeated {
        file: String,
        first: String,
        share: Share,
    },
    #[error("missing: {} of the {count} shards; run only those again, with Slurm as --array={}", .indices.len(), ranges(.indices))]
    Missing { indices: Vec<usize>, count: usize },
    #[error(transparent)]
    Samples(#[from] MergeError),
}

/// Every [`Fault`] of a set of shards. It prints one to a line.
#[derive(Debug, thiserror::Error)]
#[error("the shards cannot be merged:{}", .0.iter().map(|fault| format!("\n  {fault}")).collect::<String>())]
pub struct Faults(pub Vec<Fault>);

/// Ascending indices as Slurm's `--array` takes them: `2,5-8`.
fn ranges(indices: &[usize]) -> String {
    let show = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = indices.chunk_by(|a, b| a + 1 == *b);
    runs.map(show).collect::<Vec<_>>().join(",")
}

/// An answer that holds one shard, of a simulation or of a comparison, and the name of its file.
struct Opened {
    file: String,
    share: Share,
    answer: Answer,
}

/// What shows that two shards belong to different simulations or comparisons.
fn difference(own: &Answer, other: &Answer) -> Option<&'static str> {
    let criterion = (own.criterion != other.criterion).then_some("kind of error");
    if let (Some(own), Some(other)) = (&own.shard, &other.shard) {
        return own.difference(other).or(criterion);
    }
    match (&own.comparison_shard, &other.comparison_shard) {
        (Some(own), Some(other)) => criterion.or(own.difference(other)),
        _ => Some("command"),
    }
}

fn open(file: String, json: std::io::Result<Vec<u8>>) -> Result<Opened, Fault> {
    let json = json.map_err(|error| Fault::Unreadable(file.clone(), error))?;
    let answer = Answer::from_json(&json).map_err(|error| Fault::Unparsed(file.clone(), error))?;
    let share = match (&answer.shard, &answer.comparison_shard) {
        (Some(shard), None) if shard.is_whole() => shard.share,
        (None, Some(shard)) if shard.is_whole() => shard.share,
        (None, None) => return Err(Fault::NotAShard(file)),
        _ => return Err(Fault::Damaged(file)),
    };
    Ok(Opened {
        file,
        share,
        answer,
    })
}

/// Joins shards, in any order, into the answer of the unsharded simulation. Each comes as a name and
/// its JSON, or the error of reading that.
///
/// The shards of a comparison become one shard with every row, which `surestep-compare` ranks.
pub fn merge(
    shards: impl IntoIterator<Item = (String, std::io::Result<Vec<u8>>)>,
) -> Result<Answer, Faults> {
    let mut opened = Vec::new();
    let mut faults = Vec::new();
    for (name, json) in shards {
        open(name, json).map_or_else(|fault| faults.push(fault), |shard| opened.push(shard));
    }
    let Some(model) = commonest(&opened) else {
        faults.extend(faults.is_empty().then_some(MergeError::Empty.into()));
        return Err(Faults(faults));
    };
    let mut files = BTreeMap::new();
    for part @ Opened { file, share, .. } in &opened {
        if let Some(what) = difference(&model.answer, &part.answer) {
            faults.push(Fault::OtherRun {
                file: file.clone(),
                model: model.file.clone(),
                what,
            });
        } else if let Some(first) = files.insert(share.index(), file) {
            faults.push(Fault::Repeated {
                file: file.clone(),
                first: first.clone(),
                share: *share,
            });
        }
    }
    let count = model.share.count();
    let indices: Vec<usize> = (1..=count)
        .filter(|index| !files.contains_key(index))
        .collect();
    faults.extend((!indices.is_empty()).then_some(Fault::Missing { indices, count }));
    if !faults.is_empty() {
        return Err(Faults(faults));
    }
    let mut answer = model.answer.clone();
    let answers = opened.into_iter().map(|part| part.answer);
    if let Some(shard) = answer.shard.take() {
        let shards: Vec<Shard> = answers.filter_map(|part| part.shard).collect();
        let runs = join(&shards).map_err(|error| Faults(vec![error.into()]))?;
        add_simulation(&mut answer, &shard.plans, &runs);
    } else if let Some(whole) = &mut answer.comparison_shard {
        let shards = answers.filter_map(|part| part.comparison_shard);
        whole.share = Share::WHOLE;
        whole.rows = shards.flat_map(|shard| shard.rows).collect();
        whole.rows.sort_by_key(|row| row.index);
    }
    Ok(answer)
}

fn join(shards: &[Shard]) -> Result<Runs, MergeError> {
    let joined = |part: fn(&Shard) -> Option<&Samples>| {
        let parts: Option<Vec<Samples>> = shards.iter().map(|shard| part(shard).cloned()).collect();
        parts.map(Samples::merge).transpose()
    };
    Ok(Runs {
        samples: joined(|shard| Some(&shard.samples))?.ok_or(MergeError::Empty)?,
        held_out: joined(|shard| shard.held_out.as_ref())?,
        chosen: joined(|shard| shard.chosen.as_ref())?,
        seconds: shards.iter().map(|shard| shard.seconds).sum(),
    })
}

/// The first shard of the largest group that agree, so that an error names the odd one out.
fn commonest(opened: &[Opened]) -> Option<&Opened> {
    let mut groups: Vec<(&Opened, usize)> = Vec::new();
    for part in opened {
        let agrees = |first: &Opened| difference(&first.answer, &part.answer).is_none();
        match groups.iter_mut().find(|(first, _)| agrees(first)) {
            Some((_, size)) => *size += 1,
            None => groups.push((part, 1)),
        }
    }
    let largest = groups.into_iter().rev().max_by_key(|&(_, size)| size);
    largest.map(|(first, _)| first)
}
