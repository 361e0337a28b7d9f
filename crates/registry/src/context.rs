//! Everything about a call other than its name and arguments.

use std::{any::Any, fmt, future::pending, sync::Arc, time::Instant};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::{CallError, Caller, Delivery, ErrorKind, Progress, RawJson, RawObject, Stage};

/// Who is calling, how long they will wait, and where news of the call goes.
///
/// Dropping a call's future cancels it, so a provider need not watch the deadline or the
/// cancellation token: the [`Router`](crate::Router) does that for it.
#[derive(Clone, Default)]
pub struct CallContext(Arc<Fields>);

/// Shared until one is changed, since a context is moved and cloned at each step of a call.
#[derive(Clone, Default)]
struct Fields {
    deadline: Option<Instant>,
    cancellation: Option<CancellationToken>,
    progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    log: Option<Arc<Log>>,
    capabilities: Option<RawJson>,
    meta: RawObject,
    other_params: RawObject,
    responses: Option<RawJson>,
    state: Option<Arc<str>>,
    extensions: Vec<Arc<dyn Any + Send + Sync>>,
    /// The stack of `with_layer`. Its type is hidden, since layers are defined in terms of contexts.
    layers: Option<Arc<dyn Any + Send + Sync>>,
}

/// As an extension of a context: the MCP request that carried the call.
#[derive(Clone, Debug)]
pub struct InboundRequest {
    /// Its JSON-RPC id as text, unless that is unreasonably long.
    pub id: Option<String>,
    /// The protocol revision that its client speaks.
    pub revision: &'static str,
    /// The number of its session or stdio connection, which is unique in this process.
    pub session: Option<u64>,
}

/// An MCP request that carries a call on to its provider's server.
#[derive(Clone, Copy, Debug)]
pub struct OutboundRequest<'a> {
    /// Its JSON-RPC id.
    pub id: u64,
    /// The protocol revision that the server speaks.
    pub revision: &'static str,
    /// The server's host and port, unless it is reached on a pipe.
    pub address: Option<(&'a str, u16)>,
}

/// As an extension of a context: hears of each request that is sent for the call. It must not block.
pub struct OnSend(pub Box<dyn Fn(OutboundRequest<'_>) + Send + Sync>);

impl fmt::Debug for OnSend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OnSend")
    }
}

struct Log {
    level: String,
    sink: Box<dyn Fn(RawObject) + Send + Sync>,
}

impl CallContext {
    /// No caller, no deadline, and nobody listening.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails the call at `deadline`, or at an earlier one already set.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.fields().deadline = Some(self.0.deadline.map_or(deadline, |old| old.min(deadline)));
        self
    }

    /// Ends the call when `token` is cancelled.
    #[must_use]
    pub fn with_cancellation(mut self, token: CancellationToken) -> Self {
        self.fields().cancellation = Some(token);
        self
    }

    /// Receives progress, in order. `sink` must not block.
    #[must_use]
    pub fn with_progress(mut self, sink: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.fields().progress = Some(Arc::new(sink));
        self
    }

    /// Receives the parameters of the call's log messages, asking for those of MCP's `level` and
    /// above. `sink` must not block.
    #[must_use]
    pub fn with_log(
        mut self,
        level: &str,
        sink: impl Fn(RawObject) + Send + Sync + 'static,
    ) -> Self {
        self.fields().log = Some(Arc::new(Log {
            level: level.into(),
            sink: Box::new(sink),
        }));
        self
    }

    /// States the caller's MCP client capabilities, such as `{"elicitation": {}}`.
    #[must_use]
    pub fn with_capabilities(mut self, capabilities: impl Into<RawJson>) -> Self {
        self.fields().capabilities = Some(capabilities.into());
        self
    }

    /// Sets the `_meta` members to pass on, which leave out each hop's own protocol keys.
    #[must_use]
    pub fn with_meta(mut self, meta: RawObject) -> Self {
        self.fields().meta = meta;
        self
    }

    /// Sets request parameters that the contract has no place for, to be passed on as they are.
    #[must_use]
    pub fn with_other_params(mut self, params: RawObject) -> Self {
        self.fields().other_params = params;
        self
    }

    /// Answers an [`InputRequired`](crate::InputRequired): an object of answers by key, and its state.
    #[must_use]
    pub fn with_input(mut self, responses: Option<RawJson>, state: Option<&str>) -> Self {
        self.fields().responses = responses;
        self.fields().state = state.map(Arc::from);
        self
    }

    /// Attaches a value, such as the caller, in place of any other of its type.
    #[must_use]
    pub fn with_extension<T: Any + Send + Sync>(mut self, value: T) -> Self {
        let extensions = &mut self.fields().extensions;
        extensions.retain(|old| !old.is::<T>());
        extensions.push(Arc::new(value));
        self
    }

    /// Takes the extensions of `other` that this context has none of the type of.
    #[must_use]
    pub fn or_extensions_of(mut self, other: &Self) -> Self {
        // A look-up finds the first of a type.
        self.fields()
            .extensions
            .extend(other.0.extensions.iter().cloned());
        self
    }

    /// The extensions alone, for work on the caller's behalf that outlives this call.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self(Arc::new(Fields {
            extensions: self.0.extensions.clone(),
            ..Fields::default()
        }))
    }

    /// Who is calling: the [`Caller`] among the extensions, else the anonymous one.
    pub fn caller(&self) -> Caller {
        self.extension().cloned().unwrap_or_default()
    }

    /// When the caller stops waiting.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Whether anyone listens to [`report_progress`](Self::report_progress).
    pub fn wants_progress(&self) -> bool {
        self.0.progress.is_some()
    }

    /// Tells the caller how far the call has come.
    pub fn report_progress(&self, progress: Progress) {
        if let Some(sink) = &self.0.progress {
            sink(progress);
        }
    }

    /// The lowest level of log message that the caller wants, if it wants any.
    pub fn log_level(&self) -> Option<&str> {
        self.0.log.as_ref().map(|log| &*log.level)
    }

    /// Sends the caller the parameters of an MCP log message.
    pub fn log(&self, message: RawObject) {
        if let Some(log) = &self.0.log {
            (log.sink)(message);
        }
    }

    /// The caller's MCP client capabilities.
    pub fn capabilities(&self) -> Option<&RawJson> {
        self.0.capabilities.as_ref()
    }

    /// The `_meta` members to pass on.
    pub fn meta(&self) -> &RawObject {
        &self.0.meta
    }

    /// The other request parameters to pass on.
    pub fn other_params(&self) -> &RawObject {
        &self.0.other_params
    }

    /// The answers to the previous round's questions, by key.
    pub fn input_responses(&self) -> Option<&RawJson> {
        self.0.responses.as_ref()
    }

    /// The state that the previous round handed out.
    pub fn request_state(&self) -> Option<&str> {
        self.0.state.as_deref()
    }

    /// The attached value of this type.
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.0
            .extensions
            .iter()
            .find_map(|value| value.downcast_ref())
    }

    /// Runs `work` until it ends, the deadline passes or the caller cancels.
    pub async fn bound<T>(
        &self,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        if self.0.deadline.is_none() && self.0.cancellation.is_none() {
            return work.await;
        }
        let mut started = false;
        let work = async {
            started = true;
            work.await
        };
        let error = tokio::select! {
            biased;
            error = self.given_up().boxed() => error,
            result = work => return result,
        };
        if started {
            return Err(error
                .with_stage(Stage::Call)
                .with_delivery(Delivery::Unknown));
        }
        Err(error)
    }

    pub(crate) fn stack(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.layers.as_deref()
    }

    pub(crate) fn with_stack(mut self, stack: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        self.fields().layers = stack;
        self
    }

    fn fields(&mut self) -> &mut Fields {
        Arc::make_mut(&mut self.0)
    }

    async fn given_up(&self) -> CallError {
        let expired = async {
            match self.0.deadline {
                Some(deadline) if deadline <= Instant::now() => {}
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => pending().await,
            }
        };
        let expired = match &self.0.cancellation {
            Some(token) => token.run_until_cancelled(expired).await.is_some(),
            None => {
                expired.await;
                true
            }
        };
        if expired {
            CallError::new(ErrorKind::Timeout, "the caller's deadline passed")
        } else {
            CallError::new(ErrorKind::Cancelled, "the call was cancelled")
        }
    }
}

/// Shows no payload and no extension, since those can hold secrets.
impl fmt::Debug for CallContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallContext")
            .field("deadline", &self.0.deadline)
            .finish_non_exhaustive()
    }
}
