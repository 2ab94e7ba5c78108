//! What TD learns the values of.

use surestep_formats::Labels;
use surestep_td::Subject;

/// The states, or the pairs of a state and an action, whose values are learnt.
pub(super) struct Subjects<'a> {
    /// Every state of the model, those that end episodes too.
    pub states: &'a Labels,
    /// Where the subjects are pairs.
    pub actions: Option<&'a Labels>,
    pub members: &'a [Subject],
    /// A name for each subject.
    pub labels: Labels,
}

impl<'a> Subjects<'a> {
    pub fn new(states: &'a Labels, actions: Option<&'a Labels>, members: &'a [Subject]) -> Self {
        let actions = actions.filter(|_| members.iter().any(|member| member.action.is_some()));
        let labels = match actions {
            None => states.reordered(members.iter().map(|member| member.state)),
            Some(actions) => {
                // With quotes around a label that holds a comma, no two pairs have one name.
                let part = |label: &str| {
                    if label.contains([',', '"']) {
                        format!("{label:?}")
                    } else {
                        label.to_owned()
                    }
                };
                Labels::in_order(members.iter().map(|member| {
                    let action = actions.name(member.action.unwrap_or(0));
                    format!("({}, {})", part(states.name(member.state)), part(action))
                }))
            }
        };
        Self {
            states,
            actions,
            members,
            labels,
        }
    }
}
