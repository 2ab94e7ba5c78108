//! From a rule's text to its statements. Every `at` is a byte of the text.

use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, cut_err, eof, fail, opt, repeat, separated};
use winnow::error::{ContextError, ErrMode};
use winnow::stream::Location;
use winnow::token::{one_of, take_till, take_while};
use winnow::{LocatingSlice, Parser};

use crate::limits::{MAX_NESTING, MAX_TEXT};
use crate::{Cause, Error};

/// `target = value`. The parser writes `a += b` as `a = a + (b)`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statement {
    pub(crate) at: usize,
    pub(crate) target: String,
    pub(crate) value: Expression,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expression {
    pub(crate) at: usize,
    pub(crate) form: ExpressionKind,
}

impl Expression {
    /// Where the function of this name is first called.
    pub(crate) fn first_call(&self, name: &str) -> Option<usize> {
        let inside = |inner: &Self| inner.first_call(name);
        match &self.form {
            ExpressionKind::Number(_) | ExpressionKind::Name(_) => None,
            ExpressionKind::Negated(inner) => inside(inner),
            ExpressionKind::Chain(first, rest) => {
                inside(first).or_else(|| rest.iter().find_map(|next| inside(&next.operand)))
            }
            ExpressionKind::Call(function, _) if function == name => Some(self.at),
            ExpressionKind::Call(_, arguments) => arguments.iter().find_map(inside),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ExpressionKind {
    Number(f64),
    Name(String),
    Negated(Box<Expression>),
    /// Operations of one precedence, from left to right. A long sum is then no deep tree.
    Chain(Box<Expression>, Vec<Operation>),
    Call(String, Vec<Expression>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operation {
    pub(crate) at: usize,
    pub(crate) operator: Operator,
    pub(crate) operand: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

type Text<'a> = LocatingSlice<&'a str>;
type Failure = ErrMode<ContextError<Cause>>;
type Parsed<T> = Result<T, Failure>;

/// How deep an expression lies. Inside brackets it may go on over several lines.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    in_brackets: bool,
}

pub(crate) fn parse(text: &str) -> Result<Vec<Statement>, Error> {
    if text.len() > MAX_TEXT {
        return Err(Cause::TooLong.at(text, MAX_TEXT));
    }
    statements.parse(LocatingSlice::new(text)).map_err(|error| {
        let cause = error.inner().context().next().cloned();
        cause
            .unwrap_or(Cause::Expected("a line such as `theta += alpha*x`"))
            .at(text, error.offset())
    })
}

pub(crate) fn is_name(text: &str) -> bool {
    name.parse(LocatingSlice::new(text)).is_ok()
}

fn statements(text: &mut Text<'_>) -> Parsed<Vec<Statement>> {
    let mut found = Vec::new();
    loop {
        blank(text, true)?;
        if text.is_empty() {
            return Ok(found);
        }
        found.push(statement(text)?);
        blank(text, false)?;
        require(alt(("\n", eof)), "an operator, or the end of the line").parse_next(text)?;
    }
}

fn statement(text: &mut Text<'_>) -> Parsed<Statement> {
    let at = text.current_token_start();
    let target = require(name, "the name of a variable").parse_next(text)?;
    blank(text, false)?;
    let sign_at = text.current_token_start();
    let signs = alt((
        "=".value(None),
        "+=".value(Some(Operator::Add)),
        "-=".value(Some(Operator::Subtract)),
        "*=".value(Some(Operator::Multiply)),
        "/=".value(Some(Operator::Divide)),
    ));
    let operator = require(signs, "`=`, `+=` or `-=`").parse_next(text)?;
    let mut value = sum(text, Nesting::default())?;
    if let Some(operator) = operator {
        let old = Expression {
            at,
            form: ExpressionKind::Name(target.clone()),
        };
        let operation = Operation {
            at: sign_at,
            operator,
            operand: value,
        };
        let form = ExpressionKind::Chain(Box::new(old), vec![operation]);
        value = Expression { at, form };
    }
    Ok(Statement { at, target, value })
}

fn sum(text: &mut Text<'_>, nesting: Nesting) -> Parsed<Expression> {
    let signs = alt(('+'.value(Operator::Add), '-'.value(Operator::Subtract)));
    chain(text, nesting, signs, product)
}

fn product(text: &mut Text<'_>, nesting: Nesting) -> Parsed<Expression> {
    let signs = alt(('*'.value(Operator::Multiply), '/'.value(Operator::Divide)));
    chain(text, nesting, signs, factor)
}

fn chain<'a>(
    text: &mut Text<'a>,
    nesting: Nesting,
    mut signs: impl Parser<Text<'a>, Operator, Failure>,
    operand: fn(&mut Text<'_>, Nesting) -> Parsed<Expression>,
) -> Parsed<Expression> {
    let first = operand(text, nesting)?;
    let mut operations = Vec::new();
    loop {
        blank(text, nesting.in_brackets)?;
        let at = text.current_token_start();
        let Some(operator) = opt(signs.by_ref()).parse_next(text)? else {
            break;
        };
        operations.push(Operation {
            at,
            operator,
            operand: operand(text, nesting)?,
        });
    }
    if operations.is_empty() {
        return Ok(first);
    }
    Ok(Expression {
        at: first.at,
        form: ExpressionKind::Chain(Box::new(first), operations),
    })
}

fn factor(text: &mut Text<'_>, nesting: Nesting) -> Parsed<Expression> {
    blank(text, nesting.in_brackets)?;
    if nesting.depth > MAX_NESTING {
        return cut_err(fail.context(Cause::TooDeep)).parse_next(text);
    }
    let at = text.current_token_start();
    let signed = Nesting {
        depth: nesting.depth + 1,
        ..nesting
    };
    let inside = Nesting {
        in_brackets: true,
        ..signed
    };
    let form = match opt(one_of(['-', '+', '('])).parse_next(text)? {
        Some('-') => ExpressionKind::Negated(Box::new(factor(text, signed)?)),
        Some('+') => return factor(text, signed),
        Some(_) => {
            let value = sum(text, inside)?;
            require(')', "an operator, or `)`").parse_next(text)?;
            return Ok(value);
        }
        None => {
            let named = |text: &mut Text<'_>| name_or_call(text, nesting, inside);
            let atom = alt((number.map(ExpressionKind::Number), named));
            require(atom, "a number, a name or `(`").parse_next(text)?
        }
    };
    Ok(Expression { at, form })
}

fn name_or_call(text: &mut Text<'_>, around: Nesting, inside: Nesting) -> Parsed<ExpressionKind> {
    let name = name(text)?;
    blank(text, around.in_brackets)?;
    if opt('(').parse_next(text)?.is_none() {
        return Ok(ExpressionKind::Name(name));
    }
    let arguments =
        separated(1.., |text: &mut Text<'_>| sum(text, inside), ',').parse_next(text)?;
    require(')', "an operator, `,` or `)`").parse_next(text)?;
    Ok(ExpressionKind::Call(name, arguments))
}

fn name(text: &mut Text<'_>) -> Parsed<String> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    let rest = take_while(0.., |c: char| c.is_alphanumeric() || c == '_');
    (first, rest).take().map(str::to_owned).parse_next(text)
}

/// Unlike winnow's `float`, this leaves names such as `info` and `nan` alone.
fn number(text: &mut Text<'_>) -> Parsed<f64> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    (digits, opt(exponent)).take().parse_to().parse_next(text)
}

/// Skips spaces and comments.
fn blank(text: &mut Text<'_>, with_line_ends: bool) -> Parsed<()> {
    let spaces = take_while(1.., |c: char| {
        c.is_whitespace() && (with_line_ends || c != '\n')
    });
    let comment = ('#', take_till(0.., '\n'));
    repeat(0.., alt((spaces.void(), comment.void()))).parse_next(text)
}

fn require<'a, T>(
    parser: impl Parser<Text<'a>, T, Failure>,
    expected: &'static str,
) -> impl Parser<Text<'a>, T, Failure> {
    cut_err(parser.context(Cause::Expected(expected)))
}
