//! The two functions that a rule becomes: its update, and a filter's output error.

use surestep_rule::Operation;

use super::coordinates::{Body, Part, kept};
use super::numbers::{Numbers, Purpose};
use crate::layout::{Layout, Rows};

/// The most inner products that one loop adds up, each in a register.
const DOTS_PER_LOOP: usize = 8;

pub(super) fn update(layout: &Layout<'_>) -> String {
    let mut function = Function::new(layout, Purpose::Update);
    function.push("const u64 step_number = number;");
    function.numbers(&layout.subject.form().results);
    function.move_vectors();
    function.move_numbers();
    function.finish("INLINE void Run::update()")
}

pub(super) fn output_error(layout: &Layout<'_>) -> String {
    let subject = &layout.subject;
    let mut function = Function::new(layout, Purpose::OutputError);
    if subject.plan().scores_output {
        // A fixed filter has a full past, and is at the same point of the pattern of `every`.
        let ahead = subject.rule.map_or(0, |rule| rule.with_full_past(0));
        function.push(format!(
            "const u64 step_number = weights == LEARNING ? number : number + {ahead};"
        ));
        let [real, imaginary] = subject.form().error;
        function.numbers(&[real, imaginary]);
        function.push(format!(
            "return n{real} * n{real} + n{imaginary} * n{imaginary};"
        ));
    } else {
        function.push("return 0.0;");
    }
    function.finish("INLINE double Run::output_error(Weights weights, double left_out)")
}

struct Function<'a> {
    layout: &'a Layout<'a>,
    purpose: Purpose,
    /// The nodes that are sparse rows.
    sparse_rows: Vec<usize>,
    lines: Vec<String>,
}

impl<'a> Function<'a> {
    fn new(layout: &'a Layout<'a>, purpose: Purpose) -> Self {
        let nodes = &layout.subject.form().nodes;
        let is_sparse = |&node: &usize| layout.rows == Rows::Sparse && nodes[node].is_row();
        Self {
            layout,
            purpose,
            sparse_rows: (0..nodes.len()).filter(is_sparse).collect(),
            lines: Vec::new(),
        }
    }

    fn push(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn body(&self, row: Option<usize>) -> Body<'a> {
        Body::new(self.layout, self.purpose, row)
    }

    fn finish(self, signature: &str) -> String {
        format!("\n{signature} {{\n    {}\n}}\n", self.lines.join("\n    "))
    }

    /// Computes every number that `roots` need, in rounds. A round's inner products need only the
    /// numbers of earlier rounds, so they share their loops.
    fn numbers(&mut self, roots: &[usize]) {
        let form = self.layout.subject.form();
        let numbers = Numbers::new(self.layout, self.purpose, roots);
        let needed = form.needed_by(roots.iter().copied());
        let is_dot = |&node: &usize| matches!(form.nodes[node].operation, Operation::Dot(..));
        let mut round_of: Vec<usize> = Vec::new();
        let mut rounds = vec![Vec::new()];
        for (index, node) in form.nodes.iter().enumerate() {
            let operands = node.operation.operands();
            let earlier = operands.into_iter().map(|operand| round_of[operand]);
            let round = earlier.max().unwrap_or(0) + usize::from(is_dot(&index));
            round_of.push(round);
            rounds.resize(rounds.len().max(round + 1), Vec::new());
            rounds[round].extend(needed.get(&index).copied());
        }
        for round in rounds {
            let dots: Vec<usize> = round.iter().copied().filter(is_dot).collect();
            dots.chunks(DOTS_PER_LOOP)
                .for_each(|dots| self.add_up(dots));
            for node in round {
                if form.nodes[node].is_row() {
                    self.push(format!("const Row n{node} = {};", numbers.value(node)));
                } else if !form.nodes[node].is_vector {
                    self.push(format!("const double n{node} = {};", numbers.value(node)));
                }
            }
        }
    }

    /// Leaves this thread's part of each of these inner products in `pk`.
    ///
    /// With `d` for the dense part and `s` for the sparse one, `u·v = u_d·v_d + u_s·v + v_s·u_d`.
    fn add_up(&mut self, dots: &[usize]) {
        dots.iter()
            .for_each(|dot| self.push(format!("double p{dot} = 0.0;")));
        let rows = self.sparse_rows.iter().copied().map(Some);
        for row in [None].into_iter().chain(rows) {
            let mut body = self.body(row);
            for &dot in dots {
                let Operation::Dot(u, v) = self.layout.subject.form().nodes[dot].operation else {
                    continue;
                };
                let products = match row {
                    None => vec![[(u, Part::Dense), (v, Part::Dense)]],
                    Some(row) => vec![
                        [(u, Part::Row(row)), (v, Part::Whole)],
                        [(v, Part::Row(row)), (u, Part::Dense)],
                    ],
                };
                for [(first, first_part), (second, second_part)] in products {
                    for offset in body.offsets() {
                        if let Some(first) = body.value(first, first_part, offset)
                            && let Some(second) = body.value(second, second_part, offset)
                        {
                            body.effect(format!("p{dot} += {first} * {second};"));
                        }
                    }
                }
            }
            self.lines.extend(body.finish());
        }
    }

    /// One pass sets the dense parts of the kept vectors, and then each sparse row adds its own.
    fn move_vectors(&mut self) {
        let form = self.layout.subject.form();
        let layout = self.layout;
        let is_sparse = layout.rows == Rows::Sparse;
        // The sum of `θ` follows the kept vectors.
        let sum = |offset: usize| kept(layout.variables.kept_vectors, offset);
        let results = form.results.iter().copied().enumerate();
        let vectors = results.filter(|&(_, result)| form.nodes[result].is_vector);

        let mut pass = self.body(None);
        for (variable, result) in vectors.clone() {
            let home = layout.variables.homes[variable];
            for offset in pass.offsets().filter(|_| home.is_passed_over || !is_sparse) {
                let own = kept(home.index, offset);
                let value = pass
                    .value(result, Part::Dense, offset)
                    .unwrap_or("0.0".to_owned());
                if let Some(past) = pass.past(variable, 0, offset) {
                    pass.effect(format!("{past} = {own};"));
                }
                pass.effect(format!("{own} = {value};"));
                if variable == 0 {
                    pass.add(&sum(offset), &format!("counts * {value}"));
                }
            }
        }
        let mut loops = vec![pass.finish()];

        let weight = if layout.has_lazy_average() {
            "counted"
        } else {
            "counts"
        };
        for &row in &self.sparse_rows {
            let mut body = self.body(Some(row));
            for (variable, result) in vectors.clone() {
                let Some(change) = body.value(result, Part::Row(row), 0) else {
                    continue;
                };
                body.add(&kept(layout.variables.homes[variable].index, 0), &change);
                if variable == 0 {
                    body.add(&sum(0), &format!("{weight} * {change}"));
                }
            }
            loops.push(body.finish());
        }

        // A sparse row's coordinates are owned by other threads than those that take its entries.
        let barrier = is_sparse.then(|| "synchronise();".to_owned());
        for lines in loops.into_iter().filter(|lines| !lines.is_empty()) {
            self.lines.extend(barrier.clone().into_iter().chain(lines));
        }
        self.lines.extend(barrier);
    }

    fn move_numbers(&mut self) {
        let form = self.layout.subject.form();
        for (home, &result) in self.layout.variables.homes.iter().zip(&form.results) {
            if form.nodes[result].is_vector {
                continue;
            }
            let own = format!("numbers[{}]", home.index);
            if let Some(ring) = home.ring {
                self.push("synchronise();");
                self.push(format!("words().number({}) = {own};", ring.place(0)));
            }
            self.push(format!("{own} = n{result};"));
        }
    }
}
