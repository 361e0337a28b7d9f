//! One call's way to the server: its timeout, its connection, and the rule of at most once.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolrail_registry::{
    CallContext, CallError, Caller, Delivery, ErrorKind, InboundRequest, OnSend, OutboundRequest,
    RawObject, RunContext, Stage,
};
use toolrail_transport::client::{Connection, Connector, Notice, Request};
use toolrail_transport::wire::{Era, Revision, RpcError};

use super::cache::Lists;
use super::dedicated::Dedicated;
use super::slot::Slots;
use super::status::StatusTracker;
use super::tasks::{self, WaitingTasks};
use super::{Options, errors, followed, url_questions};
use crate::extensions::Rounds;

pub(super) struct Provider {
    /// For the tasks that the provider starts from `&self`.
    pub(super) this: std::sync::Weak<Self>,
    pub(super) options: Options,
    connector: Shared<BoxFuture<'static, Result<Arc<Connector>, CallError>>>,
    pub(super) slots: Slots,
    pub(super) dedicated: Dedicated,
    pub(super) waiting_tasks: WaitingTasks,
    /// The lists of the shared connection, which outlive it. With a connection for each caller,
    /// no more than the tools that a lazy provider was given.
    pub(super) common: Arc<Lists>,
    pub(super) status: StatusTracker,
    pub(super) stopping: CancellationToken,
    pub(super) tasks: TaskTracker,
    pub(super) subscriptions: Arc<toolrail_registry::Slots>,
}

impl Provider {
    pub(super) fn new(
        connector: impl Future<Output = Result<Connector, CallError>> + Send + 'static,
        mut options: Options,
    ) -> Arc<Self> {
        let name = format!("provider {:?}", options.id);
        let Options {
            startup_timeout,
            max_message_bytes,
            ..
        } = options;
        let connector = async move {
            let connector = connector
                .await?
                .name(&name)
                .startup_timeout(startup_timeout);
            Ok(Arc::new(connector.max_message_bytes(max_message_bytes)))
        };
        let known_tools = options.known_tools.take().filter(|_| options.lazy);
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            connector: connector.boxed().shared(),
            slots: Slots::default(),
            dedicated: Dedicated::default(),
            waiting_tasks: WaitingTasks::default(),
            common: Arc::new(Lists::seeded(known_tools)),
            status: StatusTracker::new(options.on_status.take()),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            subscriptions: toolrail_registry::Slots::new(options.max_subscriptions),
            options,
        })
    }

    /// Waits for a server that is still being started.
    pub(super) async fn connector(&self) -> Result<Arc<Connector>, CallError> {
        self.connector.clone().await
    }

    /// Makes a caller's request. `tool` is the tool that it calls, if it calls one.
    pub(super) async fn request(
        &self,
        method: &'static str,
        tool: Option<&str>,
        params: impl Fn() -> RawObject + Sync,
        cx: &CallContext,
    ) -> Result<RawObject, CallError> {
        let sent = AtomicBool::new(false);
        let work = pin!(self.deliver(method, tool, &params, cx, &sent));
        let result = match self.options.timeout {
            None => work.await,
            Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
                let error = CallError::new(ErrorKind::Timeout, format!("no result in {limit:?}"));
                let error = error.with_remedy("for a slow tool, raise the client's `timeout`");
                if !sent.load(Ordering::Relaxed) {
                    return Err(error.with_stage(Stage::Connect));
                }
                Err(error
                    .with_stage(Stage::Call)
                    .with_delivery(Delivery::Unknown))
            }),
        };
        result.map_err(|error| self.named(error))
    }

    pub(super) fn named(&self, error: CallError) -> CallError {
        let reworded = self.options.reword_remedy.zip(error.remedy());
        let remedy = reworded.map(|(reword, remedy)| reword(remedy));
        let error = remedy.into_iter().fold(error, CallError::with_remedy);
        error.with_provider(&self.options.id)
    }

    /// Sends a second time only what provably did not run the first time.
    async fn deliver(
        &self,
        method: &'static str,
        tool: Option<&str>,
        params: &(impl Fn() -> RawObject + Sync),
        cx: &CallContext,
        sent: &AtomicBool,
    ) -> Result<RawObject, CallError> {
        let slot = self.lease(cx)?;
        if cx.input_responses().is_some() {
            url_questions::check_answers(cx)?;
        }
        if let Some(state) = tasks::State::of(cx) {
            sent.store(true, Ordering::Relaxed);
            return self.resume_task(state, slot, cx).boxed().await;
        }
        let mut may_repeat = true;
        let mut with_tasks = None;
        loop {
            let connection = self.connection_for(&slot, cx).await?;
            let param_headers = tool.and_then(|tool| slot.lists.param_headers(tool));
            let asks_for_task = connection.server().takes_task_param()
                && tool.is_some_and(|tool| tasks::is_wanted(&slot, tool, cx));
            let mut params = with_context(params(), cx);
            if asks_for_task {
                params.insert("task", RawObject::new());
            }
            let notices = |notice| pass_on(notice, &connection, cx);
            let request = request_for(method, params, cx)
                .capabilities(with_tasks.as_ref().or(cx.capabilities()))
                .param_headers(param_headers.as_deref())
                .may_reserve(self.may_dedicate())
                .notices(&notices);
            sent.store(true, Ordering::Relaxed);
            let error = match connection.request(request).await {
                Ok(result) => {
                    let Some(task) = tasks::created(&result, asks_for_task) else {
                        return Ok(result);
                    };
                    return self.follow_task(&task, slot, connection, cx).boxed().await;
                }
                Err(error) => error,
            };
            sent.store(false, Ordering::Relaxed);
            // Another caller took the connection between our getting it and sending. Each time, that caller made progress.
            if error.is_reserved() {
                continue;
            }
            if with_tasks.is_none() && tasks::are_required(&error, cx) {
                with_tasks = Some(followed::with_tasks(cx));
                continue;
            }
            let mismatch = error.rpc().map(RpcError::code) == Some(RpcError::HEADER_MISMATCH);
            let repeat = std::mem::take(&mut may_repeat)
                && match tool.filter(|_| mismatch && connection.mirrors_params()) {
                    // The schema may have changed since we listed it.
                    Some(tool) => {
                        self.relist_tools(&slot).boxed().await;
                        slot.lists.param_headers(tool) != param_headers
                    }
                    None => errors::needs_new_connection(&error, &connection),
                };
            if !repeat {
                return url_questions::ask(error.to_call_error(Stage::Call), cx);
            }
        }
    }
}

pub(super) fn identity(cx: &CallContext) -> (Caller, RunContext) {
    (cx.caller(), cx.extension().cloned().unwrap_or_default())
}

/// The era of the client that made the call, if one did.
pub(super) fn client_era(cx: &CallContext) -> Option<Era> {
    Revision::parse(cx.extension::<InboundRequest>()?.revision).map(Revision::era)
}

/// A request for the context's caller, who may be asked questions during it.
pub(super) fn request_for<'a>(
    method: &'static str,
    params: RawObject,
    cx: &'a CallContext,
) -> Request<'a> {
    let (caller, run) = identity(cx);
    let rounds = cx.extension::<Rounds>();
    Request::new(method, params)
        .caller(caller, run)
        .capabilities(cx.capabilities())
        .log_level(cx.log_level())
        .abandoned_on(rounds.map(|rounds| &rounds.0))
        .withdrawal(rounds.and_then(|_| cx.extension()))
}

fn pass_on(notice: Notice, connection: &Connection, cx: &CallContext) {
    match notice {
        Notice::Sent(id) if let Some(OnSend(listener)) = cx.extension() => {
            listener(OutboundRequest {
                id,
                revision: connection.server().revision().as_str(),
                address: connection
                    .url()
                    .and_then(|url| url.host_str().zip(url.port_or_known_default())),
            })
        }
        Notice::Progress(params) if cx.wants_progress() => cx.report_progress(params.into()),
        Notice::Log(params) => cx.log(params),
        _ => {}
    }
}

/// Adds the parts of a request that travel in its context.
fn with_context(mut params: RawObject, cx: &CallContext) -> RawObject {
    if !cx.other_params().is_empty() {
        // Not inserted one by one, which would cost the square of a number that the client picks.
        let others = cx.other_params().clone().into_iter();
        let others: Vec<_> = others
            .filter(|(key, _)| params.get(key).is_none())
            .collect();
        params = params.into_iter().chain(others).collect();
    }
    if let Some(answers) = cx.input_responses() {
        params.insert("inputResponses", answers.clone());
    }
    if let Some(state) = cx.request_state() {
        params.insert("requestState", state);
    }
    if !cx.meta().is_empty() {
        params.insert("_meta", cx.meta().to_json());
    }
    params
}
