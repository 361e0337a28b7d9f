//! Answers MCP requests from a service's contracts.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt};
use toolrail_registry::{
    AppHost, Arguments, CallContext, CallError, Caller, Change, ErrorKind, Events, InboundRequest,
    Method, PromptContract, RawObject, ResourceContract, RunContext, Service, ToolResult,
};
use toolrail_transport::server::{Handler, Notification, Notifications, Request};
use toolrail_transport::wire::{Id, ParamHeaders, RpcError, extension};

use super::Seal;
use super::errors::{about_resource, to_rpc};
use super::lists::ListTexts;
use super::tasks::TaskOffer;
use crate::extensions::Rounds;

/// A client chooses its request ids, and they are kept with the call's events.
const MAX_ID_BYTES: usize = 128;

/// A service as an MCP server, for any listener of `toolrail-transport`.
#[derive(Debug)]
pub struct McpHandler {
    pub(super) name: String,
    pub(super) service: Service,
    pub(super) seal: Arc<Seal>,
    pub(super) private: bool,
    pub(super) list_texts: ListTexts,
    events: Events,
}

impl McpHandler {
    /// A state that it seals opens only at a handler with the same `name` and `seal`.
    pub fn new(name: impl Into<String>, service: Service, seal: Arc<Seal>) -> Self {
        Self {
            name: name.into(),
            service,
            seal,
            private: false,
            list_texts: ListTexts::default(),
            events: Events::default(),
        }
    }

    /// Tells shared caches to keep nothing, as is right where callers need a credential.
    #[must_use]
    pub fn private(mut self, private: bool) -> Self {
        self.private = private;
        self
    }

    /// Tells `events` of the calls that it refuses before they reach the service.
    #[must_use]
    pub fn events(mut self, events: Events) -> Self {
        self.events = events;
        self
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }
}

#[async_trait]
impl Handler for McpHandler {
    async fn handle(&self, mut request: Request) -> Result<RawObject, RpcError> {
        let cx = context(&mut request)?;
        match &*request.method {
            "tools/call" => self.call_tool(&mut request, cx).await,
            // Boxed, so that a tool call's future is no larger than it has to be.
            _ => self.other(request, cx).boxed().await,
        }
    }

    fn list_changes(&self, caller: &Caller) -> Notifications {
        let notification = |change| {
            let method = match change {
                Change::Prompts => "notifications/prompts/list_changed",
                Change::Resources => "notifications/resources/list_changed",
                _ => "notifications/tools/list_changed",
            };
            Notification::new(method, RawObject::new())
        };
        self.service
            .changes(&context_of(caller))
            .map(notification)
            .boxed()
    }

    async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Notifications, RpcError> {
        let cx = context_of(caller);
        let resources = self.resources("resources/subscribe")?;
        let updates = resources.subscribe_resource(uri, &cx).await;
        let updated = |params| Notification::new("notifications/resources/updated", params);
        Ok(updates
            .map_err(|error| about_resource(uri, error))?
            .map(updated)
            .boxed())
    }
}

impl McpHandler {
    async fn call_tool(
        &self,
        request: &mut Request,
        mut cx: CallContext,
    ) -> Result<RawObject, RpcError> {
        let name = take_text(&mut request.params, "name")?;
        if extension::is_declared(&request.capabilities, extension::APPS) {
            cx = cx.with_extension(AppHost::Calling(name.clone()));
        }
        let tools = self.service.tools();
        let refuse = |error| self.refuse(Method::CallTool, &name, &cx, error);
        if request.mirrors_arguments() {
            // A tool that cannot be looked up fails in the call itself.
            let tool = tools.find_tool(&name, &cx).await.ok().flatten();
            let schema = tool.as_ref().and_then(|tool| tool.input_schema());
            if let Some(Ok(expected)) = schema.map(|s| ParamHeaders::from_schema(s.as_bytes())) {
                request.check_mirrored(&expected).map_err(refuse)?;
            }
        }
        let arguments = take_arguments(&mut request.params).map_err(refuse)?;
        let offer = TaskOffer::of(request);
        let cx = self.resume(request, Method::CallTool, &name, cx)?;
        if let Some(offer) = offer
            && let Some(tasks) = self.place_for_task(&offer, &cx).boxed().await?
        {
            return self
                .call_as_task(request, (offer, tasks), &name, arguments, cx)
                .boxed()
                .await;
        }
        let outcome = tools.call_tool(&name, arguments, &cx).await;
        let outcome = outcome.or_else(|error| ToolResult::from_refusal(error).map(Into::into));
        Ok(self.suspend(request, &name, outcome.map_err(to_rpc)?))
    }

    pub(super) fn refuse(
        &self,
        method: Method,
        name: &str,
        cx: &CallContext,
        error: RpcError,
    ) -> RpcError {
        let view = Some(&*self.name).filter(|name| !name.is_empty());
        let reason = CallError::new(ErrorKind::InvalidRequest, error.message());
        self.events.refused(view, cx, Some((method, name)), reason);
        error
    }

    async fn other(&self, mut request: Request, cx: CallContext) -> Result<RawObject, RpcError> {
        let method = request.method.clone();
        match &*method {
            "server/discover" => Ok(self.discover(&cx).await),
            "prompts/get" => {
                let prompts = self.prompts(&method)?;
                let name = take_text(&mut request.params, "name")?;
                let arguments = take_arguments(&mut request.params)?;
                let cx = self.resume(&mut request, Method::GetPrompt, &name, cx)?;
                let outcome = prompts.get_prompt(&name, arguments, &cx).await;
                Ok(self.suspend(&request, &name, outcome.map_err(to_rpc)?))
            }
            "resources/read" => {
                let resources = self.resources(&method)?;
                let uri = take_text(&mut request.params, "uri")?;
                let cx = self.resume(&mut request, Method::ReadResource, &uri, cx)?;
                let outcome = resources.read_resource(&uri, &cx).await;
                let outcome = outcome.map_err(|error| about_resource(&uri, error))?;
                let mut result = self.suspend(&request, &uri, outcome);
                if self.private {
                    result.remove("cacheScope");
                }
                Ok(result)
            }
            "completion/complete" => self.complete(request.params, &cx).await,
            "skills/get" | "resources/directory/read" => self.about_skill(request, &cx).await,
            "tools/list" if extension::is_declared(&request.capabilities, extension::APPS) => {
                self.list(&request, &cx.with_extension(AppHost::Listing))
                    .await
            }
            _ if method.starts_with("tasks/") => self.about_task(&request).await,
            _ => self.list(&request, &cx).await,
        }
    }

    async fn about_skill(
        &self,
        mut request: Request,
        cx: &CallContext,
    ) -> Result<RawObject, RpcError> {
        let method = &*request.method;
        if self
            .profile(cx)
            .await
            .extensions
            .get(extension::SKILLS)
            .is_none()
        {
            return Err(RpcError::method_not_found(method));
        }
        let resources = self.resources(method)?;
        let uri = take_text(&mut request.params, "uri")?;
        let result = if method == "skills/get" {
            resources.get_skill(&uri, cx).await
        } else {
            let cursor = request
                .params
                .remove("cursor")
                .map(|cursor| ("cursor", cursor));
            resources
                .read_directory(&uri, cursor.into_iter().collect(), cx)
                .await
        };
        let mut result = result.map_err(to_rpc)?;
        if self.private {
            result.remove("cacheScope");
        }
        Ok(result)
    }

    async fn complete(
        &self,
        mut params: RawObject,
        cx: &CallContext,
    ) -> Result<RawObject, RpcError> {
        const METHOD: &str = "completion/complete";
        let mut target = params.object("ref").unwrap_or_default();
        params.remove("ref");
        let completed = match &*take_text(&mut target, "type")? {
            "ref/prompt" => {
                let name = take_text(&mut target, "name")?;
                self.prompts(METHOD)?
                    .complete_prompt(&name, params, cx)
                    .await
            }
            "ref/resource" => {
                let uri = take_text(&mut target, "uri")?;
                self.resources(METHOD)?
                    .complete_resource(&uri, params, cx)
                    .await
            }
            _ => {
                return Err(RpcError::invalid_params(
                    "`ref` is to a prompt or a resource",
                ));
            }
        };
        completed.map_err(to_rpc)
    }

    pub(super) fn prompts(&self, method: &str) -> Result<&Arc<dyn PromptContract>, RpcError> {
        self.service
            .prompts()
            .ok_or_else(|| RpcError::method_not_found(method))
    }

    pub(super) fn resources(&self, method: &str) -> Result<&Arc<dyn ResourceContract>, RpcError> {
        self.service
            .resources()
            .ok_or_else(|| RpcError::method_not_found(method))
    }
}

fn context(request: &mut Request) -> Result<CallContext, RpcError> {
    let capabilities = request.capabilities.clone();
    let mut cx = context_of(&request.caller).with_capabilities(capabilities);
    let id = match request.id() {
        Id::Number(number) => Some(number.to_string()),
        Id::Other(id) if id.as_bytes().len() > MAX_ID_BYTES => None,
        Id::Other(id) => Some(id.to_text().map_or_else(|| id.to_string(), Into::into)),
    };
    cx = cx.with_extension(InboundRequest {
        id,
        revision: request.revision().as_str(),
        session: request.session,
    });
    if let Some(run) = request.meta.remove(RunContext::META_KEY) {
        // Serde's own message would quote the value, which may be a secret.
        let run: RunContext = run.decode().map_err(|_| {
            RpcError::invalid_params(format!(
                "_meta[\"{}\"] holds the strings run_id and thread_id, and the object forwarded_props",
                RunContext::META_KEY
            ))
        })?;
        cx = cx.with_extension(run);
    }
    if let Some(sink) = request.progress.take() {
        cx = cx.with_progress(move |progress| sink.send(progress.into()));
    }
    if let Some(sink) = request.log.take() {
        cx = cx.with_log(sink.level(), move |message| sink.send(message));
    }
    if let Some(token) = request.rounds.take() {
        cx = cx.with_extension(Rounds(token));
    }
    if let Some(withdrawal) = &request.withdrawal {
        cx = cx.with_extension(withdrawal.clone());
    }
    Ok(cx.with_meta(std::mem::take(&mut request.meta)))
}

/// The caller is always set, so that an anonymous client never acts as the runtime's default one.
fn context_of(caller: &Caller) -> CallContext {
    CallContext::new().with_extension(caller.clone())
}

pub(super) fn take_text(params: &mut RawObject, key: &str) -> Result<String, RpcError> {
    let text = params.text(key).map(|text| text.into_owned());
    params.remove(key);
    text.ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")))
}

fn take_arguments(params: &mut RawObject) -> Result<Arguments, RpcError> {
    match params.remove("arguments") {
        Some(json) => json.try_into().map_err(to_rpc),
        None => Ok(Arguments::default()),
    }
}
