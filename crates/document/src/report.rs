//! Collects the problems of one load, so that all of them are shown at once.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use crate::diagnostic::printable;
use crate::source::{Sources, Span};
use crate::{Diagnostic, Error, Severity};

/// More than this many problems are counted rather than shown.
const MAX_SHOWN: usize = 100;

/// The problems found so far.
#[derive(Debug, Default)]
pub struct Report {
    /// The files that the problems point into.
    pub sources: Sources,
    problems: Vec<Problem>,
    unused: Vec<(Span, String)>,
    io_error: Option<Arc<io::Error>>,
}

/// One problem, to which advice can be added.
#[derive(Debug)]
pub struct Problem {
    severity: Severity,
    span: Span,
    message: String,
    help: Option<String>,
    related: Option<(Span, &'static str)>,
    expression: Option<(String, usize)>,
}

impl Report {
    /// Adds a problem that stops the load.
    pub fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Problem {
        self.add(Severity::Error, span, message)
    }

    /// Adds a problem that does not stop the load.
    pub fn warn(&mut self, span: Span, message: impl Into<String>) -> &mut Problem {
        self.add(Severity::Warning, span, message)
    }

    /// Adds a problem.
    pub fn add(
        &mut self,
        severity: Severity,
        span: Span,
        message: impl Into<String>,
    ) -> &mut Problem {
        let message = printable(&message.into());
        self.problems.push_mut(Problem {
            severity,
            span,
            message,
            help: None,
            related: None,
            expression: None,
        })
    }

    /// Reports a file that cannot be read. The first such cause is the [`Error`]'s source.
    pub fn unreadable(&mut self, span: Span, name: &std::path::Path, error: io::Error) {
        let reason = match error.kind() {
            io::ErrorKind::NotFound => "there is no such file".to_owned(),
            io::ErrorKind::IsADirectory => "it is a folder".to_owned(),
            _ => error.to_string(),
        };
        self.error(span, format!("cannot read `{}`: {reason}", name.display()));
        self.io_error.get_or_insert(Arc::new(error));
    }

    /// Notes a key that is valid where it comes from and has no effect here.
    pub fn unused(&mut self, span: Span, key: impl Into<String>) {
        self.unused.push((span, key.into()));
    }

    /// Warns of those of the keys that are present, since they do nothing in this `place`.
    pub fn no_effect(
        &mut self,
        keys: impl IntoIterator<Item = Option<(&'static str, Span)>>,
        place: &str,
    ) {
        for (key, span) in keys.into_iter().flatten() {
            self.warn(span, format!("`{key}` has no effect {place}"));
        }
    }

    /// How many problems there are, for [`forgive_since`](Self::forgive_since).
    pub fn count(&self) -> usize {
        self.problems.len()
    }

    /// If an error is among the problems after the first `count`, drops them all and gives one
    /// warning in their place: `consequence`, and then the first error's message, which it returns.
    pub fn forgive_since(&mut self, count: usize, consequence: &str) -> Option<String> {
        let mut later = self.problems.iter().skip(count);
        let first = later.find(|problem| problem.severity == Severity::Error)?;
        let span = first.span;
        let cause = first.message.clone();
        self.problems.truncate(count);
        self.warn(span, format!("{consequence}: {cause}"));
        Some(cause)
    }

    /// Whether the load will fail.
    pub fn has_errors(&self) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.severity == Severity::Error)
    }

    /// Whether there are too many problems to show. Callers then skip suggestions, which are slow.
    pub fn is_full(&self) -> bool {
        self.problems.len() > 2 * MAX_SHOWN
    }

    /// The warnings, or everything if there is an error; in the order of the files.
    pub fn finish(mut self) -> Result<Vec<Diagnostic>, Error> {
        self.warn_of_unused();
        let Self {
            sources,
            mut problems,
            io_error,
            ..
        } = self;
        let mut seen = HashSet::new();
        problems.retain(|problem| seen.insert((problem.span, problem.message.clone())));
        problems.sort_by_key(|problem| problem.severity == Severity::Warning);
        let failed = problems
            .first()
            .is_some_and(|first| first.severity == Severity::Error);
        let hidden = problems.len().saturating_sub(MAX_SHOWN);
        problems.truncate(MAX_SHOWN);
        problems.sort_by_key(|problem| problem.span);
        let mut diagnostics: Vec<_> = problems.into_iter().map(|p| p.locate(&sources)).collect();
        if hidden > 0 {
            diagnostics.push(Diagnostic {
                severity: Severity::Warning,
                ..Diagnostic::error(format!("{hidden} more problems are not shown"))
            });
        }
        if failed {
            Err(Error {
                diagnostics,
                io_error,
            })
        } else {
            Ok(diagnostics)
        }
    }

    /// One warning for each file.
    fn warn_of_unused(&mut self) {
        let mut unused = std::mem::take(&mut self.unused);
        unused.sort();
        for keys in unused.chunk_by(|a, b| a.0.same_source(b.0)) {
            let names: indexmap::IndexSet<_> = keys.iter().map(|(_, key)| key).collect();
            self.warn(
                keys[0].0,
                format!("toolrail does not use {}", list(names, "or")),
            );
        }
    }
}

impl Problem {
    /// Says what to do about it.
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(printable(&help.into()));
        self
    }

    /// Shows the value, an expression, in place of its masked line, and points at one of its bytes.
    /// One that is not written out in the file may hold a variable's secret, and is not shown.
    pub fn in_expression(&mut self, text: &str, offset: usize) -> &mut Self {
        self.expression = Some((text.to_owned(), offset));
        self
    }

    /// Points at a second place.
    pub fn also(&mut self, span: Span, label: &'static str) -> &mut Self {
        self.related = Some((span, label));
        self
    }

    /// Offers the nearest of the `known` names, or else all of a few.
    pub fn suggest<S: AsRef<str>>(
        &mut self,
        wrong: &str,
        known: impl IntoIterator<Item = S>,
    ) -> &mut Self {
        let known: Vec<S> = known.into_iter().collect();
        match nearest(wrong, known.iter().map(AsRef::as_ref)) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if (1..=16).contains(&known.len()) => {
                self.help(format!("expected {}", list(&known, "or")))
            }
            None => self,
        }
    }

    fn locate(self, sources: &Sources) -> Diagnostic {
        let excerpt = |span| sources.excerpt(span, &self.message);
        let mut place = excerpt(self.span);
        let written = sources
            .get(self.span)
            .and_then(|source| source.text.get(self.span.start()..self.span.end()));
        if let (Some(place), Some((text, offset))) = (&mut place, &self.expression)
            && written.is_some_and(|written| !written.contains("${") && !written.contains("env:"))
        {
            let (before, after) = text.split_at(text.floor_char_boundary(*offset));
            let on_one_line = |text: &str| printable(&text.replace(['\n', '\r', '\t'], " "));
            let before = on_one_line(before);
            place.marked = before.len()..before.len();
            place.text = before + &on_one_line(after);
        }
        Diagnostic {
            severity: self.severity,
            place,
            related: self
                .related
                .and_then(|(span, label)| Some((label, excerpt(span)?))),
            help: self.help,
            message: self.message,
        }
    }
}

/// Whether `wrong` is `key` with a slip of a letter or two, or in another case.
pub fn is_misspelling(wrong: &str, key: &str) -> bool {
    let max_edits = if wrong.len().max(key.len()) >= 7 {
        2
    } else {
        1
    };
    let (folded, folded_key) = (fold(wrong), fold(key));
    // Every key of a config is held against many, and nearly all pairs fail this much quicker test.
    let foreign = folded
        .chars()
        .filter(|&letter| !folded_key.contains(letter));
    wrong != key
        && foreign.count() <= max_edits
        && strsim::damerau_levenshtein(&folded, &folded_key) <= max_edits
        && nearest(wrong, [key].into_iter()).is_some()
}

/// The name that `wrong` most resembles, if it resembles any.
pub fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = fold(wrong);
    known
        .map(|name| {
            (
                strsim::normalized_damerau_levenshtein(&wrong, &fold(name)),
                name,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// A name without its case and separators, and short enough to compare quickly.
fn fold(name: &str) -> String {
    name.chars()
        .filter(|c| !"_-".contains(*c))
        .take(80)
        .flat_map(char::to_lowercase)
        .collect()
}

/// Names in backticks: "`a`, `b` or `c`".
pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>, conjunction: &str) -> String {
    let mut names: Vec<_> = names
        .into_iter()
        .map(|name| format!("`{}`", name.as_ref()))
        .collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() {
        last
    } else {
        format!("{} {conjunction} {last}", names.join(", "))
    }
}
