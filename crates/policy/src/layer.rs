//! The layer: judges a call, has it approved, counts it, runs it, and redacts what comes back.

use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

use foldhash::HashMap;
use parking_lot::RwLock;
use toolrail_registry::{
    Arguments, Call, CallError, Caller, ErrorKind, Layer, Method, Next, Outcome, Route, ToolResult,
};

use crate::approval::Inquiry;
use crate::approval::ticket::{self, Stage};
use crate::decision::{Match, ToolRules, Verdict};
use crate::redact::Redactor;
use crate::{Attendant, Check, Decision, Policy, RuleSummary, Shared, Subject, review};

/// A server may keep inventing tools. Past this many, their rules are found afresh.
const MAX_CACHED_TOOLS: usize = 20_000;

/// Holds the calls of one view to some policies.
pub struct PolicyLayer {
    policies: Vec<Arc<Policy>>,
    shared: Shared,
    agent: String,
    check: Option<Check>,
    by_tool: RwLock<HashMap<String, Arc<ToolRules>>>,
}

impl PolicyLayer {
    /// A layer under which each of `policies` must allow a call.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>) -> Self {
        Self {
            policies: policies.into_iter().collect(),
            shared: Shared::default(),
            agent: String::new(),
            check: None,
            by_tool: RwLock::default(),
        }
    }

    /// Uses these counts, approvals and approvers, in place of its own.
    #[must_use]
    pub fn shared(mut self, shared: Shared) -> Self {
        self.shared = shared;
        self
    }

    /// What conditions see as `agent`.
    #[must_use]
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.agent = name.into();
        self
    }

    /// Until `check` has passed, holds back the calls that a misspelt rule could be about.
    #[must_use]
    pub fn checked_by(mut self, check: Check) -> Self {
        self.check = Some(check);
        self
    }

    /// What would become of a call. Nobody is asked, and nothing is counted.
    pub fn decide(&self, route: &Route, caller: &Caller, arguments: &Arguments) -> Decision {
        let subject = Subject {
            route,
            caller,
            arguments,
        };
        match self.rules_for(route) {
            Some(rules) => rules.judge(subject, &self.agent).into(),
            None => Ok(Verdict::default()).into(),
        }
    }

    /// The rules that are about a tool, whoever calls it.
    pub fn rules_about(&self, route: &Route) -> Vec<RuleSummary> {
        self.policies
            .iter()
            .flat_map(|policy| policy.summaries(route))
            .collect()
    }

    /// `None` for what is no tool.
    fn rules_for(&self, route: &Route) -> Option<Arc<ToolRules>> {
        let spec = route.tool()?;
        let known = self.by_tool.read().get(route.name()).cloned();
        known.filter(|rules| rules.are_for(route)).or_else(|| {
            let rules = Arc::new(ToolRules::new(&self.policies, route, spec));
            let mut by_tool = self.by_tool.write();
            if by_tool.len() >= MAX_CACHED_TOOLS {
                by_tool.clear();
            }
            by_tool.insert(route.name().into(), rules.clone());
            Some(rules)
        })
    }

    /// What is kept out of every tool's results is also kept out of prompts and resources.
    fn redactor_for_all(&self, call: &Call) -> Redactor {
        let policies = self.policies.iter().filter(|policy| {
            policy.applies_to(call.caller()) && policy.name_of(call.route()).is_some()
        });
        let rules = policies.flat_map(|policy| &policy.rules);
        let rules =
            rules.filter(|rule| rule.when.is_none() && rule.tools.texts().any(|glob| glob == "*"));
        Redactor(rules.flat_map(|rule| rule.redact.clone()).collect())
    }

    async fn guard(
        &self,
        call: Call,
        next: Next<'_>,
        rules: &ToolRules,
        vets: bool,
    ) -> Result<Outcome, CallError> {
        let subject = Subject {
            route: call.route(),
            caller: call.caller(),
            arguments: &call.arguments,
        };
        let verdict = rules.judge(subject, &self.agent)?;
        let needs_approval = vets && verdict.allowed_by.is_none() || !verdict.asks.is_empty();
        if needs_approval || !verdict.reviews.is_empty() || ticket::is_resumed(&call) {
            // Boxed, so that the rare path does not swell the future of every call.
            return Box::pin(self.call_in_rounds(call, next, &verdict, needs_approval)).await;
        }
        if verdict.reads_definition {
            Box::pin(call.route().ensure_current(&call.cx)).await?;
        }
        if verdict.rates.is_empty() {
            return run(call, next, &verdict.redactor).await;
        }
        self.count(&call, &verdict.rates).await?;
        match run(call.clone(), next, &verdict.redactor).await {
            question @ Ok(Outcome::InputRequired(_)) => {
                Box::pin(self.finish(&call, &verdict, question)).await
            }
            outcome => outcome,
        }
    }

    /// The path of a call that takes a person's answer, or that comes back for another round.
    async fn call_in_rounds(
        &self,
        mut call: Call,
        next: Next<'_>,
        verdict: &Verdict<'_>,
        needs_approval: bool,
    ) -> Result<Outcome, CallError> {
        let mut stage = None;
        if ticket::is_resumed(&call) {
            let redeemed = ticket::redeem(&*self.shared.store, &mut call).await;
            stage = Some(
                redeemed
                    .map_err(unavailable)?
                    .ok_or_else(|| void_ticket(verdict))?,
            );
        }
        let inquiry = || Inquiry::new(&self.shared, &call, &verdict.asks, None);
        let is_running = matches!(stage, Some(Stage::Running));
        match stage {
            Some(Stage::Reviewing(result)) => {
                let asks = review::asks(&verdict.reviews, &call, &self.agent, &result)?;
                Inquiry::new(&self.shared, &call, &asks, Some(result.clone()))
                    .resume()
                    .await?;
                return Ok(result.into());
            }
            Some(Stage::Asked) => inquiry().resume().await?,
            None if needs_approval => {
                if let Some(question) = inquiry().begin().await? {
                    return Ok(Outcome::InputRequired(question));
                }
            }
            Some(Stage::Running) | None => {}
        }
        if needs_approval || verdict.reads_definition {
            call.route().ensure_current(&call.cx).await?;
        }
        if !is_running {
            // Whatever answers it holds were for us, or for nobody.
            call.cx = call.cx.with_input(None, None);
            self.count(&call, &verdict.rates).await?;
        }
        let outcome = run(call.clone(), next, &verdict.redactor).await;
        self.finish(&call, verdict, outcome).await
    }

    async fn finish(
        &self,
        call: &Call,
        verdict: &Verdict<'_>,
        outcome: Result<Outcome, CallError>,
    ) -> Result<Outcome, CallError> {
        let result = match outcome {
            // So that the next round is neither asked about nor counted again.
            Ok(Outcome::InputRequired(question)) => {
                let Shared { store, timeout, .. } = &self.shared;
                let issued = ticket::issue(&**store, call, Stage::Running, question, *timeout);
                return issued
                    .await
                    .map(Outcome::InputRequired)
                    .map_err(unavailable);
            }
            _ if verdict.reviews.is_empty() => return outcome,
            Ok(Outcome::Complete(result)) => result,
            Err(error) if error.rpc_code().is_some() => ToolResult::error(&error.to_string()),
            _ => return outcome,
        };
        let asks = review::asks(&verdict.reviews, call, &self.agent, &result)?;
        if asks.is_empty() {
            return Ok(result.into());
        }
        let inquiry = Inquiry::new(&self.shared, call, &asks, Some(result.clone()));
        Ok(inquiry
            .begin()
            .await?
            .map_or(result.into(), Outcome::InputRequired))
    }

    async fn count(&self, call: &Call, rates: &[Match<'_>]) -> Result<(), CallError> {
        let limits = rates
            .iter()
            .filter_map(|found| Some(found.rule.rate?.limit(found.id, call)));
        let limits: Vec<_> = limits.collect();
        if limits.is_empty() {
            return Ok(());
        }
        let counted = self
            .shared
            .store
            .count(&limits)
            .await
            .map_err(unavailable)?;
        let Some(exhausted) = counted else {
            return Ok(());
        };
        let position = exhausted.position.min(limits.len() - 1);
        let why = format!(
            "rate limited by policy: at most {} in {} s; try again in {} s",
            limits[position].calls,
            limits[position].period.as_secs_f64(),
            exhausted.retry_after.as_secs_f64().ceil(),
        );
        Err(rates[position].rule.refusal(ErrorKind::RateLimited, why))
    }
}

impl Layer for PolicyLayer {
    // Written out, so that a call to which nothing is to be done gets no future of this layer's.
    fn call<'layer, 'next, 'future>(
        &'layer self,
        mut call: Call,
        next: Next<'next>,
    ) -> Pin<Box<dyn Future<Output = Result<Outcome, CallError>> + Send + 'future>>
    where
        'layer: 'future,
        'next: 'future,
    {
        if let Some(check) = &self.check
            && check.holds_back(&self.policies, call.route())
        {
            return Box::pin(async move {
                check.passed().await?;
                self.call(call, next).await
            });
        }
        let is_tool_call = call.method() == Method::CallTool;
        let Some(rules) = self.rules_for(call.route()).filter(|_| is_tool_call) else {
            let redactor = self.redactor_for_all(&call);
            return Box::pin(async move { run(call, next, &redactor).await });
        };
        let vets = take_vetting(&mut call);
        if rules.is_empty() && !vets && !ticket::is_resumed(&call) {
            return next.run(call);
        }
        Box::pin(async move { self.guard(call, next, &rules, vets).await })
    }

    fn lists(&self, caller: &Caller, route: &Route) -> bool {
        let rules = self.rules_for(route);
        !rules.is_some_and(|rules| rules.always_deny(route, caller, &self.agent))
    }
}

/// No `async fn`, whose future would keep room for the call after handing it on.
fn run<'a>(
    mut call: Call,
    next: Next<'a>,
    redactor: &'a Redactor,
) -> impl Future<Output = Result<Outcome, CallError>> + 'a {
    call.cx = redactor.sinks(call.cx);
    let outcome = next.run(call);
    async move { redactor.outcome(outcome.await) }
}

/// Whether the call's attendant vets calls. Only the first of these layers on a path acts on that.
fn take_vetting(call: &mut Call) -> bool {
    let Some(attendant) = call.cx.extension::<Attendant>().filter(|it| it.vets_calls) else {
        return false;
    };
    let attendant = Attendant {
        vets_calls: false,
        ..attendant.clone()
    };
    call.cx = call.cx.clone().with_extension(attendant);
    true
}

fn void_ticket(verdict: &Verdict<'_>) -> CallError {
    let why = "this answer has expired, has been used, or was given for another call, so nothing \
               was run for it; make the call again";
    let mut rules = verdict
        .asks
        .iter()
        .chain(&verdict.reviews)
        .chain(&verdict.rates);
    match rules.next() {
        Some(found) => found.rule.refusal(ErrorKind::Denied, why),
        None => CallError::new(ErrorKind::Denied, why),
    }
}

fn unavailable(error: io::Error) -> CallError {
    let message = format!("the policy's counts and approvals cannot be kept: {error}");
    CallError::new(ErrorKind::Unavailable, message)
}

impl fmt::Debug for PolicyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PolicyLayer").field(&self.policies).finish()
    }
}
