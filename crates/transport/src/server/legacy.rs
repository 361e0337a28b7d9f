//! Serves a client of 2025-11-25 or earlier: the methods of a session, and results in its shape.

use futures_util::future::{BoxFuture, FutureExt, ready};
use toolrail_json::{RawJson, RawObject};

use super::call::{Call, ClientSettings};
use super::exchange::Exchange;
use super::session::Answer;
use super::sinks::Level;
use super::{content, modern, questions};
use crate::boxed::boxed;
use crate::wire::{Revision, RpcError, extension, meta};

/// A session keeps each URI that it watches.
const MAX_URI_BYTES: usize = 8 * 1024;

/// Not an `async fn`, whose future would keep room for the call after handing it on.
pub(super) fn answer(
    exchange: &Exchange,
    call: Call,
    settings: ClientSettings,
) -> BoxFuture<'_, Answer> {
    let method = call.method.clone();
    match &*method {
        "ping" => ready(Ok(RawObject::new())).boxed(),
        "initialize" => initialize(exchange, call, settings).boxed(),
        "logging/setLevel" => ready(set_level(exchange, &call.params, settings)).boxed(),
        "resources/subscribe" => {
            async move { subscribe(exchange, &uri(&call.params)?).await }.boxed()
        }
        "resources/unsubscribe" => ready(unsubscribe(exchange, &call.params)).boxed(),
        _ => {
            let revision = settings.revision;
            let mut request = exchange.request(call, settings);
            boxed(|| async move {
                let result = questions::run_rounds(exchange, &mut request).await?;
                to_legacy_result(&method, result, revision)
            })
        }
    }
}

pub(super) async fn subscribe(exchange: &Exchange, uri: &str) -> Answer {
    let Some(session) = &exchange.session else {
        return Err(RpcError::method_not_found("resources/subscribe"));
    };
    let updates = exchange.handler.subscribe(uri, &exchange.caller).await?;
    if !session.subscribe(uri, updates) {
        return Err(modern::too_many_subscriptions());
    }
    Ok(RawObject::new())
}

fn unsubscribe(exchange: &Exchange, params: &RawObject) -> Answer {
    if let Some(session) = &exchange.session {
        let uri = uri(params)?;
        session.retain_subscriptions(|other| other != uri);
    }
    Ok(RawObject::new())
}

async fn initialize(exchange: &Exchange, mut call: Call, settings: ClientSettings) -> Answer {
    let Exchange {
        handler, session, ..
    } = exchange;
    let revision = settings.revision;
    call.method = "server/discover".into();
    call.params = RawObject::new();
    let mut found = handler.handle(exchange.request(call, settings)).await?;
    let mut capabilities = found.object("capabilities").unwrap_or_default();
    restate_tasks(&mut capabilities, revision);
    match session {
        Some(session) => session.watch_lists(handler.list_changes(&exchange.caller)),
        None => withhold_notifications(&mut capabilities),
    }
    let mut result = RawObject::new()
        .with("protocolVersion", revision.as_str())
        .with("capabilities", capabilities)
        .with("serverInfo", exchange.server.info.clone());
    if let Some(instructions) = found.remove("instructions") {
        result.insert("instructions", instructions);
    }
    Ok(result)
}

/// Tasks are a capability of 2025-11-25 itself, and the revisions before have none.
fn restate_tasks(capabilities: &mut RawObject, revision: Revision) {
    const TASKS: &str = r#"{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}"#;
    let mut extensions = capabilities.object("extensions").unwrap_or_default();
    if extensions.remove(extension::TASKS).is_none() {
        return;
    }
    capabilities.remove("extensions");
    if !extensions.is_empty() {
        capabilities.insert("extensions", extensions);
    }
    if revision == Revision::V2025_11_25 {
        capabilities.insert("tasks", RawJson::from_static(TASKS));
    }
}

/// Without a session there is no stream to notify on, and nowhere to keep a log level.
fn withhold_notifications(capabilities: &mut RawObject) {
    capabilities.remove("logging");
    for feature in ["tools", "prompts", "resources"] {
        if let Some(mut flags) = capabilities.object(feature) {
            flags.remove("listChanged");
            flags.remove("subscribe");
            capabilities.insert(feature, flags);
        }
    }
}

fn set_level(exchange: &Exchange, params: &RawObject, settings: ClientSettings) -> Answer {
    let log_level = Some(Level::from_json(params.get("level"))?);
    if let Some(session) = &exchange.session {
        session.set_settings(ClientSettings {
            log_level,
            ..settings
        });
    }
    Ok(RawObject::new())
}

fn uri(params: &RawObject) -> Result<String, RpcError> {
    match params.text("uri") {
        Some(uri) if uri.len() <= MAX_URI_BYTES => Ok(uri.into_owned()),
        _ => Err(RpcError::invalid_params(format!(
            "`uri` must be a string of at most {MAX_URI_BYTES} bytes"
        ))),
    }
}

/// Takes out this hop's fields, and changes only what a legacy revision forbids outright.
fn to_legacy_result(method: &str, mut result: RawObject, revision: Revision) -> Answer {
    if let Some(kind) = result
        .remove("resultType")
        .filter(|kind| kind != r#""complete""#)
    {
        let kind = kind.to_string();
        let message = format!("the result has the resultType {kind:.64}, which {revision} lacks");
        return Err(RpcError::internal(message));
    }
    if modern::is_cacheable(method) {
        result.remove("ttlMs");
        result.remove("cacheScope");
    }
    if result.get("_meta").is_some() {
        meta::edit(&mut result, |meta| drop(meta.remove(meta::SERVER_INFO)));
    }
    match method {
        "tools/call" | "tasks/result" => drop_bare_structured_content(&mut result),
        "tools/list" => drop_bare_output_schemas(&mut result),
        _ => {}
    }
    content::fit(&mut result, revision);
    Ok(result)
}

/// A value that is no object goes as text, unless the result has content of its own.
fn drop_bare_structured_content(result: &mut RawObject) {
    let value = result.get("structuredContent");
    let Some(value) = value.filter(|value| !value.is_object()).cloned() else {
        return;
    };
    result.remove("structuredContent");
    if result
        .array("content")
        .is_none_or(|blocks| blocks.is_empty())
    {
        let text = value.to_string();
        let block = RawObject::new().with("type", "text").with("text", text);
        result.insert("content", RawJson::array([block.to_json()]));
    }
}

fn drop_bare_output_schemas(result: &mut RawObject) {
    const KEY: &[u8] = b"\"outputSchema\"";
    let without_schema = |tool: &RawJson| {
        memchr::memmem::find(tool.as_bytes(), KEY)?;
        let mut tool = tool.to_object()?;
        let schema = tool.remove("outputSchema")?.to_object().unwrap_or_default();
        let is_object = schema.text("type").is_some_and(|kind| kind == "object");
        (!is_object).then(|| tool.to_json())
    };
    // Left alone where it can be, since all clients share the bytes of one list.
    let is_bare = |tool: &RawJson| without_schema(tool).is_some();
    if let Some(tools) = result
        .get("tools")
        .filter(|tools| memchr::memmem::find(tools.as_bytes(), KEY).is_some())
        .and_then(RawJson::to_array)
        .filter(|tools| tools.iter().any(is_bare))
    {
        let tools = tools.into_iter();
        let tools = tools.map(|tool| without_schema(&tool).unwrap_or(tool));
        result.insert("tools", RawJson::array(tools));
    }
}
