//! The code of a step's numbers. The node `k` is called `nk`.

use surestep_rule::{Input, Line, Operation};

use crate::layout::Layout;

/// Which function the code is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Update,
    /// It reads θ as its parameter `weights` says, and takes `left_out` off the desired output.
    OutputError,
}

pub(super) struct Numbers<'a> {
    layout: &'a Layout<'a>,
    purpose: Purpose,
    /// For each node, whether it is left as a part in each thread. Its only reader adds up the parts,
    /// or hands them on, so that `gamma*dot(next, theta) - dot(x, theta)` takes one round of shuffles.
    is_spread: Vec<bool>,
}

impl<'a> Numbers<'a> {
    pub(super) fn new(layout: &'a Layout<'a>, purpose: Purpose, roots: &[usize]) -> Self {
        let form = layout.subject.form();
        let mut readers = vec![Vec::new(); form.nodes.len()];
        for index in form.needed_by(roots.iter().copied()) {
            for operand in form.nodes[index].operation.operands() {
                readers[operand].push(index);
            }
        }
        let mut is_spread = vec![false; form.nodes.len()];
        for (index, node) in form.nodes.iter().enumerate() {
            let has_parts = match node.operation {
                Operation::Dot(..) => true,
                Operation::Product(a, b) => is_spread[a] || is_spread[b],
                Operation::Sum {
                    constant: 0.0,
                    ref terms,
                } => !terms.is_empty() && terms.iter().all(|term| is_spread[term.1]),
                _ => false,
            };
            let is_read_linearly = match readers[index][..] {
                [reader] => match form.nodes[reader].operation {
                    Operation::Sum { .. } => true,
                    Operation::Product(a, b) => !is_spread[a] && !is_spread[b],
                    _ => false,
                },
                _ => false,
            };
            is_spread[index] = has_parts && is_read_linearly && !roots.contains(&index);
        }
        Self {
            layout,
            purpose,
            is_spread,
        }
    }

    /// The expression of a node that is a number. An inner product's parts are in `pk` by then.
    pub(super) fn value(&self, index: usize) -> String {
        let joined = |parts: String| match self.is_spread[index] {
            true => parts,
            false => format!("total({parts})"),
        };
        match self.layout.subject.form().nodes[index].operation {
            Operation::Read { line, lag } => self.read(line, lag),
            Operation::Started { lag } => format!("step_number > {lag} ? 1.0 : 0.0"),
            Operation::Every { period, lag } => {
                format!("step_number > {lag} && (step_number - {lag}) % {period} == 0 ? 1.0 : 0.0")
            }
            Operation::Sum {
                constant,
                ref terms,
            } => {
                let written = |is_spread: bool| -> Vec<String> {
                    let terms = terms
                        .iter()
                        .filter(|term| self.is_spread[term.1] == is_spread);
                    terms
                        .map(|(factor, node)| format!("{} * n{node}", literal(*factor)))
                        .collect()
                };
                let mut whole = written(false);
                if constant != 0.0 || terms.is_empty() {
                    whole.insert(0, literal(constant));
                }
                let parts = written(true);
                if !parts.is_empty() {
                    whole.push(joined(parts.join(" + ")));
                }
                whole.join(" + ")
            }
            Operation::Product(a, b) if self.is_spread[a] || self.is_spread[b] => {
                joined(format!("n{a} * n{b}"))
            }
            Operation::Product(a, b) => format!("n{a} * n{b}"),
            Operation::Quotient(a, b) => format!("quotient(n{a}, n{b})"),
            Operation::Min(a, b) => format!("fmin(n{a}, n{b})"),
            Operation::Max(a, b) => format!("fmax(n{a}, n{b})"),
            Operation::Abs(a) => format!("fabs(n{a})"),
            Operation::Sqrt(a) => format!("sqrt(n{a})"),
            Operation::Normalizer { epsilon, power } => {
                format!("normalizer({}, n{power})", literal(epsilon))
            }
            Operation::Dot(..) => joined(format!("p{index}")),
            Operation::Combination(_) | Operation::Scaled(..) | Operation::Turned(_) => {
                unreachable!("a vector is written coordinate by coordinate")
            }
        }
    }

    fn read(&self, line: Line, lag: usize) -> String {
        let datum = |name: &str| format!("data.{name}(number, {lag})");
        match line {
            Line::Input(Input::Reward) if lag == 0 && self.purpose == Purpose::OutputError => {
                datum("reward") + " - left_out"
            }
            Line::Input(Input::Features) => datum("features"),
            Line::Input(Input::Next) => datum("next"),
            Line::Input(Input::Reward) => datum("reward"),
            Line::Input(Input::ImaginaryReward) => datum("imaginary"),
            Line::Input(Input::Rho) => datum("rho"),
            Line::Input(Input::Continues) => datum("continues"),
            Line::Input(Input::Alpha) => format!("alpha({lag})"),
            Line::Kept(variable) => {
                let home = self.layout.variables.homes[variable];
                match home.ring.filter(|_| lag > 0) {
                    Some(ring) => format!("words().number({})", ring.place(lag)),
                    None => format!("numbers[{}]", home.index),
                }
            }
        }
    }
}

/// The shortest decimal that reads back as the same finite number.
fn literal(value: f64) -> String {
    format!("({value:e})")
}
