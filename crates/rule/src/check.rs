//! Names, shapes and affinity. None of them depends on the problem or on a parameter's value.

use std::collections::BTreeMap;

use crate::limits::MAX_KEPT;
use crate::syntax::{Expression, ExpressionKind, Operator, Statement, is_name};
use crate::{Cause, Definition, Error, Parameter};

pub(crate) const THETA: &str = "theta";
pub(crate) const ERROR: &str = "error";

const GIVEN: [(&str, Shape); 8] = [
    ("x", Shape::Vector),
    ("next", Shape::Vector),
    ("reward", Shape::Number),
    ("desired", Shape::Number),
    ("rho", Shape::Number),
    ("alpha", Shape::Number),
    ("gamma", Shape::Number),
    ("lambda", Shape::Number),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Number,
    Vector,
    List,
}

impl Shape {
    fn words(self) -> &'static str {
        match self {
            Shape::Number => "a number",
            Shape::Vector => "a vector",
            Shape::List => "a list",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Type {
    shape: Shape,
    /// Whether `theta` feeds it.
    learned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Given,
    Kept,
    Passing,
}

#[derive(Clone)]
struct Scope<'a> {
    text: &'a str,
    names: BTreeMap<&'a str, (Kind, Type)>,
}

pub(crate) fn check(definition: &Definition, statements: &[Statement]) -> Result<(), Error> {
    let mut start = Scope::declared(definition)?;
    // What `theta` feeds in one step is learned from the start of the next.
    loop {
        let mut scope = start.clone();
        for statement in statements {
            scope.assign(statement)?;
        }
        let mut spread = false;
        for (name, (_, before)) in &mut start.names {
            let now_learned = scope.names[name].1.learned && !before.learned;
            before.learned |= now_learned;
            spread |= now_learned;
        }
        if !spread {
            break;
        }
    }
    if statements.iter().all(|line| line.target != THETA) {
        let last = statements.last().map_or(0, |line| line.at);
        return Err(Cause::NothingLearned.at(&definition.rule, last));
    }
    Ok(())
}

impl<'a> Scope<'a> {
    fn declared(definition: &'a Definition) -> Result<Self, Error> {
        let kept = || definition.vectors.iter().chain(&definition.numbers);
        if kept().count() > MAX_KEPT {
            return Err(Error::TooManyKept(kept().count()));
        }
        let mut scope = Self {
            text: &definition.rule,
            names: BTreeMap::new(),
        };
        for (name, shape) in GIVEN {
            scope.declare(name, Kind::Given, shape)?;
        }
        scope.declare(THETA, Kind::Kept, Shape::Vector)?;
        for name in &definition.vectors {
            scope.declare(name, Kind::Kept, Shape::Vector)?;
        }
        for name in &definition.numbers {
            scope.declare(name, Kind::Kept, Shape::Number)?;
        }
        for name in definition.parameters.keys() {
            let shape = match definition.value_of(name)? {
                Parameter::List(_) => Shape::List,
                _ => Shape::Number,
            };
            scope.declare(name, Kind::Given, shape)?;
        }
        let mut cleared = definition.cleared.iter();
        match cleared.find(|&name| kept().all(|kept| kept != name)) {
            Some(name) => Err(Error::NotKept(name.clone())),
            None => Ok(scope),
        }
    }

    fn declare(&mut self, name: &'a str, kind: Kind, shape: Shape) -> Result<(), Error> {
        let learned = name == THETA;
        let reason = if !is_name(name) {
            "a name has letters, digits and `_`, and does not begin with a digit"
        } else if self.names.contains_key(name) {
            "the name is taken"
        } else {
            self.names.insert(name, (kind, Type { shape, learned }));
            return Ok(());
        };
        Err(Error::BadName {
            name: name.to_owned(),
            reason,
        })
    }

    fn assign(&mut self, statement: &'a Statement) -> Result<(), Error> {
        let name = statement.target.as_str();
        let value = self.type_of(&statement.value)?;
        let (kind, shape) = match self.names.get(name) {
            Some((Kind::Given, _)) => {
                return Err(Cause::ReadOnly(name.to_owned()).at(self.text, statement.at));
            }
            Some((Kind::Kept, old)) => (Kind::Kept, old.shape),
            _ if name == ERROR => (Kind::Passing, Shape::Number),
            _ => (Kind::Passing, value.shape),
        };
        if shape != value.shape {
            let cause = Cause::WrongShape {
                name: name.to_owned(),
                expected: shape.words(),
                found: value.shape.words(),
            };
            return Err(cause.at(self.text, statement.at));
        }
        self.names.insert(name, (kind, value));
        Ok(())
    }

    fn type_of(&self, expression: &Expression) -> Result<Type, Error> {
        let here = |cause: Cause| cause.at(self.text, expression.at);
        match &expression.form {
            ExpressionKind::Number(_) => Ok(Type {
                shape: Shape::Number,
                learned: false,
            }),
            ExpressionKind::Name(name) => self.look_up(name).map_err(here),
            ExpressionKind::Negated(inner) => self.type_of(inner),
            ExpressionKind::Chain(first, operations) => {
                let mut left = self.type_of(first)?;
                for operation in operations {
                    let right = self.type_of(&operation.operand)?;
                    left = operate(operation.operator, left, right)
                        .map_err(|cause| cause.at(self.text, operation.at))?;
                }
                Ok(left)
            }
            ExpressionKind::Call(function, arguments) => {
                let types = arguments.iter().map(|argument| self.type_of(argument));
                call(function, &types.collect::<Result<Vec<_>, _>>()?).map_err(here)
            }
        }
    }

    fn look_up(&self, name: &str) -> Result<Type, Cause> {
        if let Some(&(_, found)) = self.names.get(name) {
            return Ok(found);
        }
        let lower = name.to_lowercase();
        let distances = (self.names.keys())
            .map(|known| (strsim::osa_distance(&lower, known), known))
            .filter(|&(distance, _)| 4 * distance <= name.len());
        Err(Cause::UnknownName {
            name: name.to_owned(),
            nearest: distances.min().map(|(_, &known)| known.to_owned()),
        })
    }
}

fn operate(operator: Operator, left: Type, right: Type) -> Result<Type, Cause> {
    use Shape::{List, Number, Vector};
    let mixed = |verb, advice| Cause::MixedShapes {
        verb,
        left: left.shape.words(),
        right: right.shape.words(),
        advice,
    };
    let shape = match (operator, left.shape, right.shape) {
        (Operator::Add | Operator::Subtract, Number, Number) => Number,
        (Operator::Add | Operator::Subtract, Vector, Vector) => Vector,
        (Operator::Add, ..) => return Err(mixed("add", "")),
        (Operator::Subtract, ..) => return Err(mixed("subtract", "")),
        (Operator::Multiply, Vector, Vector) => {
            return Err(mixed("multiply", "; their inner product is dot(u, v)"));
        }
        (Operator::Divide, _, Vector) => return Err(mixed("divide", "")),
        (_, Vector, _) | (_, _, Vector) => Vector,
        (_, List, _) | (_, _, List) => List,
        (_, Number, Number) => Number,
    };
    match operator {
        Operator::Multiply if left.learned && right.learned => {
            Err(Cause::NotAffine("theta feeds both factors of this product"))
        }
        Operator::Divide if right.learned => Err(Cause::NotAffine("theta feeds this divisor")),
        _ => Ok(Type {
            shape,
            learned: left.learned || right.learned,
        }),
    }
}

fn call(function: &str, arguments: &[Type]) -> Result<Type, Cause> {
    use Shape::{List, Number, Vector};
    let shapes: Vec<Shape> = arguments.iter().map(|argument| argument.shape).collect();
    let learned = arguments.iter().filter(|argument| argument.learned).count();
    let (shape, most_learned) = match (function, &shapes[..]) {
        ("dot", [Vector, Vector]) => (Number, 1),
        ("conj", &[shape @ (Number | Vector)]) => (shape, 1),
        ("past", &[shape @ (Number | Vector), Number]) => (shape, 1),
        ("fir", &[List | Number, shape @ (Number | Vector)]) => (shape, 1),
        ("min" | "max", [Number, Number])
        | ("abs" | "sqrt" | "every", [Number])
        | ("normalizer", [Vector]) => (Number, 0),
        _ => return Err(wrong_call(function)),
    };
    if learned > most_learned {
        return Err(Cause::NotAffine(match most_learned {
            0 => "theta feeds an argument of this function",
            _ => "theta feeds both arguments of this function",
        }));
    }
    Ok(Type {
        shape,
        learned: learned > 0,
    })
}

fn wrong_call(function: &str) -> Cause {
    Cause::Arguments(match function {
        "dot" => "dot(vector, vector)",
        "conj" => "conj(number or vector)",
        "past" => "past(number or vector, steps)",
        "fir" => "fir(list, number or vector)",
        "min" => "min(number, number)",
        "max" => "max(number, number)",
        "abs" => "abs(number)",
        "sqrt" => "sqrt(number)",
        "every" => "every(steps)",
        "normalizer" => "normalizer(vector)",
        _ => return Cause::UnknownFunction(function.to_owned()),
    })
}
