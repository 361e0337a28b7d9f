//! Rules, and the policies that group them.

use std::fmt;
use std::time::Duration;

use toolrail_registry::{CallError, Caller, ErrorKind, Route};

use crate::digest::digest;
use crate::{Condition, Pattern, Rate, SyntaxError};

/// What becomes of a call. Of several, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// It runs.
    Allow,
    /// It runs once a person has approved it.
    Ask,
    /// It is refused.
    Deny,
}

/// A set of rules. Where several policies apply to a call, each must allow it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// Keeps its rates apart from those of equal rules in other policies.
    pub name: String,
    /// Its rules, in any order.
    pub rules: Vec<Rule>,
    /// Its `action` decides the calls that no rule decides. Unset lets them pass.
    pub default: Option<Rule>,
    /// The name of the API key to whose holder alone it applies.
    pub api_key: Option<String>,
    /// The providers whose tools it does not apply to.
    pub except_providers: Vec<String>,
    /// The providers whose tools it knows by their own names, since someone who is not trusted
    /// chose the final ones.
    pub by_own_names: Vec<String>,
    /// Whether a call that one of its rules allows is still vetted by an [`Attendant`](crate::Attendant).
    pub restricts_only: bool,
}

/// Which calls, and what to do about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rule {
    /// Names it in refusals and the audit log, such as `toolrail.yaml:12`.
    pub place: String,
    /// The tools that it is about.
    pub tools: Globs,
    /// Those among them that it is not about.
    pub except: Globs,
    /// The only provider that it is about. The globs then match that provider's own names.
    pub provider: Option<String>,
    /// Narrows it to some calls.
    pub when: Option<Condition>,
    /// What becomes of them.
    pub action: Option<Action>,
    /// What the model is told of a denial, or the person of a question.
    pub message: Option<String>,
    /// Whether the operator approves, and not the person behind the caller.
    pub asks_operator: bool,
    /// Whether an approval can only be for one call, and not for the session.
    pub once: bool,
    /// How long a question stays open, if not for the layer's own time.
    pub timeout: Option<Duration>,
    /// Whether a person must approve the result before the caller gets it, or it is withheld.
    pub on_result: Option<Action>,
    /// Narrows `on_result` to some results. Made by [`Condition::on_result`].
    pub result_when: Option<Condition>,
    /// How many may run.
    pub rate: Option<Rate>,
    /// What is taken out of whatever they give back.
    pub redact: Vec<Pattern>,
}

/// Names, with `*`, `?` and `[ab]`.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<glob::Pattern>);

impl Policy {
    pub(crate) fn applies_to(&self, caller: &Caller) -> bool {
        self.api_key.is_none() || self.api_key.as_deref() == caller.api_key_name()
    }

    /// A policy with no rules, which lets every call pass.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            rules: Vec::new(),
            default: None,
            api_key: None,
            except_providers: Vec::new(),
            by_own_names: Vec::new(),
            restricts_only: false,
        }
    }

    /// Adds a rule.
    #[must_use]
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Says what becomes of the calls that no rule decides, and where that is written.
    #[must_use]
    pub fn otherwise(mut self, action: Action, place: impl Into<String>) -> Self {
        self.default = (action != Action::Allow).then(|| Rule {
            place: place.into(),
            action: Some(action),
            ..Rule::default()
        });
        self
    }

    /// The name under which it knows a tool, unless it does not apply to that tool.
    pub(crate) fn name_of<'a>(&self, route: &'a Route) -> Option<&'a str> {
        let has_owner = |providers: &[String]| providers.iter().any(|id| id == route.owner());
        if has_owner(&self.except_providers) {
            None
        } else if has_owner(&self.by_own_names) {
            Some(route.original_name())
        } else {
            Some(route.name())
        }
    }
}

impl Rule {
    /// A rule about these tools that does nothing yet.
    pub fn new(
        place: impl Into<String>,
        tools: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, SyntaxError> {
        Ok(Self {
            place: place.into(),
            tools: Globs::new(tools)?,
            ..Self::default()
        })
    }

    /// Narrows it to the calls for which `condition` holds.
    #[must_use]
    pub fn when(mut self, condition: Condition) -> Self {
        self.when = Some(condition);
        self
    }

    /// Says what becomes of its calls.
    #[must_use]
    pub fn action(mut self, action: Action) -> Self {
        self.action = Some(action);
        self
    }

    /// Says what the model is told of a denial, or the person of a question.
    #[must_use]
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// Whether it is about a tool, which its policy knows as `name`.
    pub(crate) fn is_about(&self, route: &Route, name: &str) -> bool {
        let name = match &self.provider {
            Some(id) if id != route.owner() => return false,
            Some(_) => route.original_name(),
            None => name,
        };
        self.tools.matches(name) && !self.except.matches(name)
    }

    /// Stays the same when the rule moves in its file, so that a reload keeps counts and approvals.
    pub(crate) fn id(&self, policy: &Policy) -> String {
        let when = self.when.as_ref().and_then(Condition::source);
        let settings = format!("{:?}", (&self.provider, self.rate, self.asks_operator));
        // A function has no text, so its place tells it from others.
        let when = when.unwrap_or(if self.when.is_some() { &self.place } else { "" });
        let parts = [&*policy.name, when, &settings].into_iter();
        digest(parts.chain(self.tools.texts()).map(str::as_bytes))
    }

    /// The error for a call that this rule keeps from running.
    pub(crate) fn refusal(&self, kind: ErrorKind, why: impl fmt::Display) -> CallError {
        CallError::new(kind, format!("{why} (rule at {})", self.place)).with_rule(&self.place)
    }
}

impl Globs {
    /// Compiles them.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, SyntaxError> {
        let compile = |glob: &str| {
            glob::Pattern::new(glob).map_err(|error| SyntaxError::at(error.pos, error.msg))
        };
        let compiled = globs.into_iter().map(|glob| compile(glob.as_ref()));
        compiled.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &glob::Pattern> {
        self.0.iter()
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.iter().map(glob::Pattern::as_str)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}
