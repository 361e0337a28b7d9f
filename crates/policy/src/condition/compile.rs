//! Parses an expression, checks its names, notes what it reads, and makes its comparisons strict.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo, operators};

use super::{Reads, functions};
use crate::SyntaxError;

/// Evaluation recurses, so an expression's size bounds the stack that it takes.
const MAX_BYTES: usize = 8_192;
const MAX_DEPTH: usize = 48;

const TOOL_FIELDS: [&str; 4] = ["name", "provider", "read_only", "destructive"];
const CALLER_FIELDS: [&str; 3] = ["id", "groups", "claims"];

/// `data` names the variable that holds the JSON to be judged.
pub(super) fn compile(source: &str, data: &'static str) -> Result<(IdedExpr, Reads), SyntaxError> {
    if source.len() > MAX_BYTES {
        return Err(SyntaxError::at(
            0,
            format!("it is longer than {MAX_BYTES} bytes"),
        ));
    }
    let program = functions::environment().compile(source).map_err(|errors| {
        let Some(first) = errors.errors.first() else {
            return SyntaxError::at(0, "it is not CEL");
        };
        // The parser goes on to list every token that it knows.
        let message = first.msg.split(" expecting {").next().unwrap_or_default();
        SyntaxError::at(offset_of(source, first.pos), message)
    })?;
    let mut expression = program.expression().clone();
    let mut checker = Checker {
        source: program.source_info(),
        data,
        bound: Vec::new(),
        reads: Reads::default(),
    };
    checker.visit(&mut expression, 0)?;
    Ok((expression, checker.reads))
}

struct Checker<'a> {
    source: &'a SourceInfo,
    data: &'static str,
    /// The variables of the enclosing comprehensions.
    bound: Vec<String>,
    reads: Reads,
}

impl Checker<'_> {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), SyntaxError> {
        let offset = self
            .source
            .offset_for(node.id)
            .map_or(0, |(start, _)| start as usize);
        let error = |message| SyntaxError::at(offset, message);
        if depth > MAX_DEPTH {
            return Err(error(format!("it nests more than {MAX_DEPTH} deep")));
        }
        if let Some((operand, field)) = selection(&node.expr) {
            match &operand.expr {
                Expr::Ident(name) if !self.bound.contains(name) => {
                    return self.variable(name, Some(field)).map_err(error);
                }
                _ => _ = self.reads.fields.insert(field.to_owned()),
            }
        }
        let bound_before = self.bound.len();
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Ident(name) if self.bound.contains(name) => Vec::new(),
            Expr::Ident(name) => return self.variable(name, None).map_err(error),
            Expr::Select(select) => vec![&mut select.operand],
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => {
                // Comparing with a map names its keys, as selecting them does.
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        let key = string_literal(&entry.key);
                        self.reads.fields.extend(key.map(str::to_owned));
                    }
                }
                let entries = map
                    .entries
                    .iter_mut()
                    .flat_map(|entry| match &mut entry.expr {
                        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                        EntryExpr::StructField(field) => vec![&mut field.value],
                    });
                entries.collect()
            }
            Expr::Call(call) => {
                if self.compares_bound_variable(call) {
                    call.args.iter().for_each(|side| self.note_keys(side));
                }
                rewrite(call).map_err(error)?;
                let target = call.target.as_deref_mut();
                target.into_iter().chain(&mut call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.note_keys(&each.iter_range);
                self.visit(&mut each.iter_range, depth + 1)?;
                self.bound
                    .extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.bound.extend(each.iter_var2.clone());
                vec![
                    &mut each.accu_init,
                    &mut each.loop_cond,
                    &mut each.loop_step,
                    &mut each.result,
                ]
            }
            Expr::Struct(_) => return Err(error("there are no message types here".into())),
            Expr::Literal(_) | Expr::Unspecified => Vec::new(),
        };
        for child in children {
            self.visit(child, depth + 1)?;
        }
        self.bound.truncate(bound_before);
        Ok(())
    }

    fn compares_bound_variable(&self, call: &CallExpr) -> bool {
        let is_bound =
            |side: &IdedExpr| matches!(&side.expr, Expr::Ident(name) if self.bound.contains(name));
        [operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&&*call.func_name)
            && call.args.iter().any(is_bound)
    }

    /// Notes a string, or those of a list, that a comprehension's variable takes or is compared with.
    /// Only a call shows whether that variable holds keys, so they count as keys.
    fn note_keys(&mut self, node: &IdedExpr) {
        let items = match &node.expr {
            Expr::List(list) => list.elements.as_slice(),
            _ => std::slice::from_ref(node),
        };
        let keys = items.iter().filter_map(string_literal);
        self.reads.fields.extend(keys.map(str::to_owned));
    }

    /// Notes the use of a variable: of one of its fields, or of the whole.
    fn variable(&mut self, name: &str, field: Option<&str>) -> Result<(), String> {
        let fields = match name {
            _ if name == self.data => {
                self.reads.arguments = true;
                self.reads.all |= field.is_none();
                self.reads.names.extend(field.map(str::to_owned));
                return Ok(());
            }
            "tool" => {
                self.reads.definition |= !matches!(field, Some("name" | "provider"));
                &TOOL_FIELDS[..]
            }
            "caller" => &CALLER_FIELDS,
            "agent" => &[],
            _ if functions::environment().types().find_type(name).is_some() => &[],
            _ => {
                return Err(format!(
                    "`{name}` is unknown; there are `{}`, `tool`, `caller` and `agent`",
                    self.data
                ));
            }
        };
        match field.filter(|field| !fields.contains(field)) {
            Some(field) if fields.is_empty() => Err(format!("`{name}` has no `{field}`")),
            Some(field) => Err(format!(
                "`{name}` has no `{field}`, only `{}`",
                fields.join("`, `")
            )),
            None => Ok(()),
        }
    }
}

/// The `a` and `b` of `a.b`, `has(a.b)`, `a.?b`, `a["b"]` and `"b" in a`.
fn selection(expression: &Expr) -> Option<(&IdedExpr, &str)> {
    let call = match expression {
        Expr::Select(select) => return Some((&select.operand, &select.field)),
        Expr::Call(call) => call,
        _ => return None,
    };
    match (&*call.func_name, &call.args[..]) {
        (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [operand, key])
        | (operators::IN, [key, operand]) => Some((operand, string_literal(key)?)),
        _ => None,
    }
}

fn string_literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// Checks that a function exists, and puts ours in the place of some of CEL's.
fn rewrite(call: &mut CallExpr) -> Result<(), String> {
    match &*call.func_name {
        operators::EQUALS => call.func_name = functions::EQUALS.into(),
        operators::IN => call.func_name = functions::IN.into(),
        operators::NOT_EQUALS => {
            let mut equals = std::mem::take(call);
            equals.func_name = functions::EQUALS.into();
            call.func_name = operators::LOGICAL_NOT.into();
            call.args.push(IdedExpr {
                id: 0,
                expr: Expr::Call(equals),
            });
        }
        "matches" => {
            if let Some(pattern) = call.args.last().and_then(string_literal) {
                functions::compile_regex(pattern)
                    .map_err(|_| "this is no valid regular expression")?;
                call.func_name = functions::MATCHES.into();
                let target = call.target.take().map(|target| *target);
                call.args.splice(..0, target);
            }
        }
        "within" => {
            let is_relative =
                |folder| string_literal(folder).is_some_and(|text| !text.starts_with('/'));
            if call.target.is_some()
                || !matches!(&call.args[..], [_, folder] if !is_relative(folder))
            {
                return Err(r#"`within` takes a path and an absolute folder, as in within(args.path, "/work")"#.into());
            }
        }
        name if name.starts_with(|first: char| first.is_ascii_alphabetic())
            && functions::environment().function(name).is_none() =>
        {
            return Err(format!("there is no function `{name}`"));
        }
        _ => {}
    }
    Ok(())
}

/// The byte at a line and a column, both counted from 1.
fn offset_of(source: &str, (line, column): (isize, isize)) -> usize {
    let from_zero = |number: isize| usize::try_from(number - 1).unwrap_or_default();
    let earlier_lines = source.split_inclusive('\n').take(from_zero(line));
    let start: usize = earlier_lines.map(str::len).sum();
    let character = source[start..].char_indices().nth(from_zero(column));
    character.map_or(source.len(), |(offset, _)| start + offset)
}
