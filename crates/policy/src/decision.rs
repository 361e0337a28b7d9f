//! Rules to a decision. Nothing here waits, counts or depends on the order of rules.

use std::sync::Arc;

use toolrail_registry::{Arguments, CallError, Caller, ErrorKind, Route, ToolSpec};

use crate::condition::{ToolFacts, Variables};
use crate::redact::Redactor;
use crate::{Action, Policy, Rule, Subject};

/// What the rules say of a call, rates aside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// What would become of it.
    pub action: Action,
    /// The place of the rule that says so. Unset where none does.
    pub rule: Option<String>,
    /// What the caller would be told of a denial.
    pub reason: Option<String>,
}

/// The rules that are about one tool, found once for all of its calls.
pub(crate) struct ToolRules {
    owner: String,
    original_name: String,
    spec: ToolSpec,
    parts: Vec<Part>,
}

/// One policy's share.
struct Part {
    policy: Arc<Policy>,
    /// Each rule's position and id.
    rules: Vec<(usize, String)>,
    default_id: String,
    facts: ToolFacts,
}

/// A rule that holds for a call.
#[derive(Clone, Copy)]
pub(crate) struct Match<'a> {
    pub(crate) rule: &'a Rule,
    pub(crate) id: &'a str,
}

/// What is to be done about a call that is not denied.
#[derive(Default)]
pub(crate) struct Verdict<'a> {
    pub(crate) allowed_by: Option<&'a Rule>,
    pub(crate) asks: Vec<Match<'a>>,
    /// The rules that have a say in whether the caller gets the result.
    pub(crate) reviews: Vec<Match<'a>>,
    pub(crate) rates: Vec<Match<'a>>,
    pub(crate) redactor: Redactor,
    /// Whether a rule went by the annotations of the tool, whether or not it held.
    pub(crate) reads_definition: bool,
}

impl ToolRules {
    pub(crate) fn new(policies: &[Arc<Policy>], route: &Route, spec: &ToolSpec) -> Self {
        let part = |policy: &Arc<Policy>| {
            let name = policy.name_of(route)?;
            let rules = policy.rules.iter().enumerate();
            let rules = rules.filter(|(_, rule)| rule.is_about(route, name));
            let rules: Vec<_> = rules.map(|(at, rule)| (at, rule.id(policy))).collect();
            (!rules.is_empty() || policy.default.is_some()).then(|| Part {
                policy: policy.clone(),
                rules,
                default_id: Rule::default().id(policy),
                facts: ToolFacts::new(name, route.owner(), spec),
            })
        };
        Self {
            owner: route.owner().into(),
            original_name: route.original_name().into(),
            spec: spec.clone(),
            parts: policies.iter().filter_map(part).collect(),
        }
    }

    /// Whether these were found for a route of the same name that is still the same.
    pub(crate) fn are_for(&self, route: &Route) -> bool {
        self.owner == route.owner()
            && self.original_name == route.original_name()
            && route.tool() == Some(&self.spec)
    }

    /// Whether no policy has anything to say of the tool.
    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The error is the call's denial.
    pub(crate) fn judge(
        &self,
        subject: Subject<'_>,
        agent: &str,
    ) -> Result<Verdict<'_>, CallError> {
        let mut verdict = Verdict::default();
        let mut parts = self.parts_for(subject.caller).peekable();
        let Some(first) = parts.peek() else {
            return Ok(verdict);
        };
        let mut variables = Variables::new(subject, &first.facts, agent);
        let unjudged = |rule: &Rule, why| {
            let why = format!("the call was not run, since a rule could not be applied: {why}");
            rule.refusal(ErrorKind::Denied, why)
        };
        for part in parts {
            variables.tool = &part.facts;
            let mut is_decided = false;
            for found in part.matches() {
                if let Some(when) = &found.rule.when {
                    verdict.reads_definition |= when.reads().definition;
                    if !when
                        .holds(&mut variables)
                        .map_err(|why| unjudged(found.rule, why))?
                    {
                        continue;
                    }
                }
                is_decided |= found.rule.action.is_some();
                verdict.add(found)?;
                if found.rule.action == Some(Action::Allow) && !part.policy.restricts_only {
                    verdict.allowed_by.get_or_insert(found.rule);
                }
            }
            if !is_decided && let Some(rule) = &part.policy.default {
                let id = &part.default_id;
                verdict.add(Match { rule, id })?;
            }
        }
        // A person cannot know which of two values would count.
        if let Some(ask) = verdict.asks.first() {
            variables
                .check_arguments()
                .map_err(|why| unjudged(ask.rule, why))?;
        }
        Ok(verdict)
    }

    /// Whether the caller is refused whatever the arguments are.
    pub(crate) fn always_deny(&self, route: &Route, caller: &Caller, agent: &str) -> bool {
        let arguments = &Arguments::default();
        let subject = Subject {
            route,
            caller,
            arguments,
        };
        self.parts_for(caller).any(|part| {
            let mut variables = Variables::new(subject, &part.facts, agent);
            let mut may_pass = false;
            for Match { rule, .. } in part.matches() {
                let holds = match &rule.when {
                    None => Some(true),
                    Some(when) if when.reads().arguments => None,
                    Some(when) => match when.holds(&mut variables) {
                        Ok(holds) => Some(holds),
                        Err(_) => return true,
                    },
                };
                match rule.action {
                    Some(Action::Deny) if holds == Some(true) => return true,
                    Some(Action::Allow | Action::Ask) => may_pass |= holds != Some(false),
                    _ => {}
                }
            }
            let default = part.policy.default.as_ref().and_then(|rule| rule.action);
            !may_pass && default == Some(Action::Deny)
        })
    }

    fn parts_for(&self, caller: &Caller) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .filter(|part| part.policy.applies_to(caller))
    }
}

impl Part {
    fn matches(&self) -> impl Iterator<Item = Match<'_>> {
        self.rules.iter().map(|(position, id)| Match {
            rule: &self.policy.rules[*position],
            id,
        })
    }
}

impl<'a> Verdict<'a> {
    fn add(&mut self, found: Match<'a>) -> Result<(), CallError> {
        let rule = found.rule;
        match rule.action {
            Some(Action::Deny) => {
                let why = rule
                    .message
                    .as_deref()
                    .unwrap_or("this call is not allowed");
                return Err(rule.refusal(ErrorKind::Denied, format!("denied by policy: {why}")));
            }
            Some(Action::Ask) => self.asks.push(found),
            Some(Action::Allow) | None => {}
        }
        if rule.on_result.is_some_and(|action| action != Action::Allow) {
            self.reviews.push(found);
        }
        // A rule that is written twice has one count.
        if rule.rate.is_some() && self.rates.iter().all(|known| known.id != found.id) {
            self.rates.push(found);
        }
        self.redactor.0.extend_from_slice(&rule.redact);
        Ok(())
    }
}

impl From<Result<Verdict<'_>, CallError>> for Decision {
    fn from(verdict: Result<Verdict<'_>, CallError>) -> Self {
        let verdict = match verdict {
            Ok(verdict) => verdict,
            Err(denial) => {
                return Self {
                    action: Action::Deny,
                    rule: denial.rule().map(Into::into),
                    reason: Some(denial.message().into()),
                };
            }
        };
        let asking = verdict.asks.first().map(|ask| ask.rule);
        Self {
            action: asking.map_or(Action::Allow, |_| Action::Ask),
            rule: asking.or(verdict.allowed_by).map(|rule| rule.place.clone()),
            reason: None,
        }
    }
}
