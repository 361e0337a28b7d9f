//! The format of an audit line.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use toolrail_registry::{
    Arguments, Call, CallContext, CallInfo, CallStatus, Caller, Method, RawJson, Route, RunContext,
    redact_uri,
};

pub(super) const FORMAT_VERSION: u32 = 1;
/// Of text that a caller chooses, only this much is kept.
const MAX_NAME_BYTES: usize = 256;
const MAX_URI_BYTES: usize = 2_048;

/// Tells this process's calls from those of other replicas and earlier runs.
static ID_PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("{:012x}-", RandomState::new().hash_one(0) >> 16));

#[derive(Serialize)]
struct Line<'a> {
    v: u32,
    time: String,
    /// Absent on the line of a call that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'static str>,
    caller: String,
    agent: Option<&'a str>,
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<String>,
    owner: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<f64>,
    request_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawJson>,
}

#[derive(Serialize)]
struct ReloadLine<'a> {
    v: u32,
    time: String,
    event: &'static str,
    outcome: &'static str,
    changes: &'a [String],
}

/// What a call's two lines have in common.
struct Subject<'a> {
    id: u64,
    caller: &'a Caller,
    view: Option<&'a str>,
    method: Option<Method>,
    name: Option<&'a str>,
    owner: Option<&'a str>,
    context: &'a CallContext,
    arguments: Option<&'a Arguments>,
}

pub(super) fn ended(
    call: &CallInfo,
    status: &CallStatus,
    duration: Duration,
    with_arguments: bool,
) -> Option<Vec<u8>> {
    let subject = Subject {
        id: call.id,
        caller: &call.caller,
        view: call.view.as_deref(),
        method: call.method,
        name: call.name(),
        owner: call.route.as_deref().map(Route::owner),
        context: &call.context,
        arguments: with_arguments.then_some(&call.arguments),
    };
    encode(&Line {
        outcome: Some(status.as_str()),
        rule: match status {
            CallStatus::Failed(error) => error.rule(),
            _ => None,
        },
        duration_ms: Some(duration.as_micros() as f64 / 1e3),
        ..subject.line()?
    })
}

pub(super) fn began(call: &Call, with_arguments: bool) -> Option<Vec<u8>> {
    let subject = Subject {
        id: call.id(),
        caller: call.caller(),
        view: call.view(),
        method: Some(call.method()),
        name: Some(call.route().name()),
        owner: Some(call.route().owner()),
        context: &call.cx,
        arguments: with_arguments.then_some(&call.arguments),
    };
    encode(&Line {
        event: Some("began"),
        ..subject.line()?
    })
}

pub(super) fn reload(outcome: &'static str, changes: &[String]) -> Option<Vec<u8>> {
    encode(&ReloadLine {
        v: FORMAT_VERSION,
        time: now(),
        event: "reload",
        outcome,
        changes,
    })
}

impl<'a> Subject<'a> {
    /// A completion has no line: it does nothing, and clients send one for each key that is typed.
    fn line(&self) -> Option<Line<'a>> {
        if self.method == Some(Method::Complete) {
            return None;
        }
        let name_of = |method, max| {
            let name = self.name.filter(|_| self.method == Some(method))?;
            Some(cut(name, max))
        };
        let has_arguments = matches!(self.method, Some(Method::CallTool | Method::GetPrompt));
        let run_id = self.context.extension().and_then(RunContext::run_id);
        let mut caller = self.caller.to_string();
        caller.truncate(caller.floor_char_boundary(MAX_NAME_BYTES));
        Some(Line {
            v: FORMAT_VERSION,
            time: now(),
            event: None,
            caller,
            agent: self.view.map(|name| cut(name, MAX_NAME_BYTES)),
            tool: name_of(Method::CallTool, MAX_NAME_BYTES),
            prompt: name_of(Method::GetPrompt, MAX_NAME_BYTES),
            resource: [
                Method::ReadResource,
                Method::GetSkill,
                Method::ReadDirectory,
            ]
            .into_iter()
            .find_map(|method| name_of(method, MAX_URI_BYTES))
            .map(|uri| {
                if self.arguments.is_some() {
                    uri.to_owned()
                } else {
                    redact_uri(uri)
                }
            }),
            owner: self.owner,
            outcome: None,
            rule: None,
            duration_ms: None,
            request_id: [ID_PREFIX.as_str(), &self.id.to_string()].concat(),
            address: self.caller.address(),
            run_id: run_id.map(|id| cut(id, MAX_NAME_BYTES)),
            arguments: self
                .arguments
                .filter(|_| has_arguments)
                .map(Arguments::json),
        })
    }
}

fn encode(line: &impl Serialize) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(256);
    serde_json::to_writer(&mut text, line).ok()?;
    // Arguments are kept as they were sent, and JSON has raw line breaks only between tokens.
    if memchr::memchr2(b'\n', b'\r', &text).is_some() {
        text.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    text.push(b'\n');
    Some(text)
}

pub(super) fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(super) fn cut(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}
