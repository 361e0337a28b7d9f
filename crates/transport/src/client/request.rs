//! One request, and the `_meta` that this hop gives it.

use std::borrow::Cow;
use std::fmt;

use tokio_util::sync::CancellationToken;
use toolrail_auth::{Caller, RunContext};
use toolrail_json::{RawJson, RawObject};

use super::peer::CallerContext;
use crate::Withdrawal;
use crate::wire::log::severity;
use crate::wire::{Era, ParamHeaders, Revision, header, meta};

/// A request in the shape of revision 2026-07-28, without the `_meta` keys of any one hop.
pub struct Request<'a> {
    pub(super) method: Cow<'static, str>,
    pub(super) params: RawObject,
    pub(super) context: CallerContext,
    pub(super) log_level: Option<&'a str>,
    pub(super) param_headers: Option<&'a ParamHeaders>,
    pub(super) notices: Option<&'a (dyn Fn(Notice) + Sync)>,
    pub(super) abandoned: Option<&'a CancellationToken>,
    pub(super) withdrawal: Option<&'a Withdrawal>,
    pub(super) may_reserve: bool,
    capabilities: Option<&'a RawJson>,
}

/// A notification about a request that is still running.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The request is on its way, with this JSON-RPC id.
    Sent(u64),
    /// The parameters of a progress notification, without its token.
    Progress(RawObject),
    /// The parameters of a log message.
    Log(RawObject),
}

pub(super) const CLIENT_INFO: &str = concat!(
    r#"{"name":"toolrail","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);

const HOP_KEYS: [&str; 5] = [
    meta::PROGRESS_TOKEN,
    meta::PROTOCOL_VERSION,
    meta::CLIENT_INFO,
    meta::CLIENT_CAPABILITIES,
    meta::LOG_LEVEL,
];

impl<'a> Request<'a> {
    /// A request from the anonymous caller, who has no capabilities and listens to nothing.
    pub fn new(method: impl Into<Cow<'static, str>>, params: RawObject) -> Self {
        Self {
            method: method.into(),
            params,
            context: CallerContext::default(),
            log_level: None,
            param_headers: None,
            notices: None,
            abandoned: None,
            withdrawal: None,
            may_reserve: true,
            capabilities: None,
        }
    }

    /// Says whose request it is. Credentials and the server's questions go by this.
    #[must_use]
    pub fn caller(mut self, caller: Caller, run: RunContext) -> Self {
        self.context = CallerContext { caller, run };
        self
    }

    /// The caller's client capabilities: a JSON object.
    #[must_use]
    pub fn capabilities(mut self, json: Option<&'a RawJson>) -> Self {
        self.capabilities = json.filter(|json| json.is_object());
        self
    }

    /// Asks for log messages of this MCP level and above.
    #[must_use]
    pub fn log_level(mut self, level: Option<&'a str>) -> Self {
        self.log_level = level.filter(|level| severity(level).is_some());
        self
    }

    /// The arguments that the tool's schema wants mirrored in HTTP headers.
    #[must_use]
    pub fn param_headers(mut self, headers: Option<&'a ParamHeaders>) -> Self {
        self.param_headers = headers;
        self
    }

    /// Receives progress and log messages in order, all before the result. It must not block.
    #[must_use]
    pub fn notices(mut self, sink: &'a (dyn Fn(Notice) + Sync)) -> Self {
        self.notices = Some(sink);
        self
    }

    /// Cancels the call if `token` fires while it is parked: its answer will never come.
    #[must_use]
    pub fn abandoned_on(mut self, token: Option<&'a CancellationToken>) -> Self {
        self.abandoned = token;
        self
    }

    /// Hears if a legacy server takes back the question that the call is parked for.
    #[must_use]
    pub fn withdrawal(mut self, withdrawal: Option<&'a Withdrawal>) -> Self {
        self.withdrawal = withdrawal;
        self
    }

    /// Whether the call may [reserve](super::Connection::reserved_for) its connection, as it may by
    /// default. If not, a legacy server that asks is told that there are no roots.
    #[must_use]
    pub fn may_reserve(mut self, allowed: bool) -> Self {
        self.may_reserve = allowed;
        self
    }

    pub(super) fn with_context(mut self, context: CallerContext) -> Self {
        self.context = context;
        self
    }

    /// Whether this is a tool call, a prompt, a read or the wait for a task's result: the requests
    /// that may ask questions.
    pub(super) fn is_call(&self) -> bool {
        self.subject_member().is_some()
    }

    /// Whether it runs the server's own code for its caller, as a list does not.
    pub(super) fn runs_code(&self) -> bool {
        self.is_call() || self.method == "completion/complete"
    }

    /// The tool, prompt, resource or task that it names.
    pub(super) fn subject(&self) -> Option<&RawJson> {
        self.params.get(self.subject_member()?)
    }

    /// The task whose result it waits for.
    pub(super) fn awaited_task(&self) -> Option<&RawJson> {
        (self.method == "tasks/result").then(|| self.subject())?
    }

    fn subject_member(&self) -> Option<&'static str> {
        match header::name_member(&self.method) {
            Some("taskId") => None,
            None if self.method == "tasks/result" => Some("taskId"),
            member => member,
        }
    }

    pub(super) fn declared_capabilities(&self) -> RawObject {
        self.capabilities
            .and_then(RawJson::to_object)
            .unwrap_or_default()
    }

    /// Gives up the parameters, with this hop's `_meta`. The request's id is its progress token.
    ///
    /// A call always carries a token, since progress is what keeps a long one from timing out.
    pub(super) fn take_params(&mut self, id: u64, era: Era) -> RawObject {
        let mut params = std::mem::take(&mut self.params);
        let mut passed = meta::take(&mut params);
        for key in HOP_KEYS {
            passed.remove(key);
        }
        let mut out = Vec::with_capacity(320);
        out.push(b'{');
        if !passed.is_empty() {
            let passed = passed.to_json().into_bytes();
            out.extend_from_slice(&passed[1..passed.len() - 1]);
        }
        if self.is_call() || self.notices.is_some() {
            member(&mut out, meta::PROGRESS_TOKEN)
                .extend(itoa::Buffer::new().format(id).as_bytes());
        }
        if era == Era::Modern {
            self.write_modern_keys(&mut out);
        } else {
            params.remove("inputResponses");
        }
        if out.len() > 1 {
            out.push(b'}');
            params.insert("_meta", RawJson::from_validated(out.into()));
        }
        params
    }

    fn write_modern_keys(&self, out: &mut Vec<u8>) {
        quoted(
            member(out, meta::PROTOCOL_VERSION),
            Revision::LATEST.as_str(),
        );
        member(out, meta::CLIENT_INFO).extend_from_slice(CLIENT_INFO.as_bytes());
        let capabilities = self.capabilities.map_or(&b"{}"[..], RawJson::as_bytes);
        member(out, meta::CLIENT_CAPABILITIES).extend_from_slice(capabilities);
        if let Some(level) = self.log_level {
            quoted(member(out, meta::LOG_LEVEL), level);
        }
    }
}

/// Shows no parameter, since those can hold secrets.
impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}

#[inline(always)]
fn member<'a>(out: &'a mut Vec<u8>, key: &str) -> &'a mut Vec<u8> {
    if out.len() > 1 {
        out.push(b',');
    }
    quoted(out, key);
    out.push(b':');
    out
}

/// Only for words of our own, which need no escapes.
#[inline(always)]
fn quoted(out: &mut Vec<u8>, word: &str) {
    out.push(b'"');
    out.extend_from_slice(word.as_bytes());
    out.push(b'"');
}
