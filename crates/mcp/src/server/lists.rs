//! What a service offers: its capabilities and its lists, with cache hints.

use std::any::Any;
use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use toolrail_registry::{CallContext, CallError, ListingDeadline, Profile, RawJson, RawObject};
use toolrail_transport::server::Request;
use toolrail_transport::wire::{RpcError, extension};

use super::McpHandler;
use super::errors::to_rpc;

/// How long a handshake or a list waits for providers that are starting. The OpenAI Agents SDK
/// gives up on a server after five seconds, and then has no tools at all.
const STARTUP_WAIT: Duration = Duration::from_secs(4);
/// How many different lists are kept as text.
const KEPT_LISTS: usize = 4;

/// The newest long lists, with their text. All clients that get the same list share one copy.
#[derive(Default)]
pub(super) struct ListTexts(Mutex<VecDeque<(Box<dyn Any + Send>, RawJson)>>);

impl McpHandler {
    pub(super) async fn profile(&self, cx: &CallContext) -> Profile {
        let mut profile = self.service.profile(&with_deadline(cx)).await;
        if self.seal.tasks.is_none() {
            profile.extensions.remove(extension::TASKS);
        }
        profile
    }

    pub(super) async fn discover(&self, cx: &CallContext) -> RawObject {
        const CHANGES: &str = r#"{"listChanged":true}"#;
        const WATCHED: &str = r#"{"listChanged":true,"subscribe":true}"#;
        let profile = self.profile(cx).await;
        let offered = [
            (true, "tools", CHANGES),
            (profile.prompts, "prompts", CHANGES),
            (
                profile.resources,
                "resources",
                if profile.subscribe { WATCHED } else { CHANGES },
            ),
            (profile.completions, "completions", "{}"),
            (profile.logging, "logging", "{}"),
        ];
        let offered = offered.into_iter().filter(|(offered, ..)| *offered);
        let mut capabilities: RawObject = offered
            .map(|(_, name, flags)| (name, RawJson::from_static(flags)))
            .collect();
        for (key, declared) in [
            ("extensions", &profile.extensions),
            ("experimental", &profile.experimental),
        ] {
            if !declared.is_empty() {
                capabilities.insert(key, declared.clone());
            }
        }
        let mut result = RawObject::new().with("capabilities", capabilities.to_json());
        if let Some(instructions) = &profile.instructions {
            result.insert("instructions", &**instructions);
        }
        self.with_hints(result, &profile)
    }

    /// A whole list on one page, so that no client can miss part of it.
    pub(super) async fn list(
        &self,
        request: &Request,
        cx: &CallContext,
    ) -> Result<RawObject, RpcError> {
        let cx = &with_deadline(cx);
        let method = &*request.method;
        let texts = &self.list_texts;
        let resources = || self.resources(method);
        let (key, items) = match method {
            "tools/list" => (
                "tools",
                texts.of(self.service.tools().list_tools(cx).await)?,
            ),
            "prompts/list" => (
                "prompts",
                texts.of(self.prompts(method)?.list_prompts(cx).await)?,
            ),
            "resources/list" => (
                "resources",
                texts.of(resources()?.list_resources(cx).await)?,
            ),
            "resources/templates/list" => {
                let templates = resources()?.list_resource_templates(cx).await;
                ("resourceTemplates", texts.of(templates)?)
            }
            "skills/list" => ("skills", texts.of(resources()?.list_skills(cx).await)?),
            _ => return Err(RpcError::method_not_found(method)),
        };
        let cursor = request.params.text("cursor");
        if cursor.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(RpcError::invalid_params("this cursor was not issued here"));
        }
        let profile = self.service.profile(cx).await;
        let offered = match key {
            "tools" => true,
            "prompts" => profile.prompts,
            "skills" => profile.extensions.get(extension::SKILLS).is_some(),
            _ => profile.resources,
        };
        if !offered && items.as_bytes() == b"[]" {
            return Err(RpcError::method_not_found(method));
        }
        Ok(self.with_hints(RawObject::new().with(key, items), &profile))
    }

    fn with_hints(&self, result: RawObject, profile: &Profile) -> RawObject {
        let scope = if self.private || profile.private {
            "private"
        } else {
            "public"
        };
        let ttl = profile.list_ttl.unwrap_or_default().as_millis();
        result.with("ttlMs", ttl).with("cacheScope", scope)
    }
}

impl ListTexts {
    fn of<T>(&self, items: Result<Vec<T>, CallError>) -> Result<RawJson, RpcError>
    where
        T: Clone + PartialEq + Into<RawObject> + Send + 'static,
    {
        let items = items.map_err(to_rpc)?;
        let encode = || RawJson::array(items.iter().map(|item| item.clone().into().to_json()));
        if items.len() < 64 {
            return Ok(encode());
        }
        let mut kept = self.0.lock();
        // Quick, since the items of an unchanged list are the same allocations.
        let known = kept
            .iter()
            .position(|(known, _)| known.downcast_ref() == Some(&items));
        let known = known.and_then(|position| kept.remove(position));
        let text = known.map_or_else(encode, |(_, text)| text);
        kept.truncate(KEPT_LISTS - 1);
        kept.push_front((Box::new(items), text.clone()));
        Ok(text)
    }
}

impl std::fmt::Debug for ListTexts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListTexts").finish_non_exhaustive()
    }
}

fn with_deadline(cx: &CallContext) -> CallContext {
    let deadline = ListingDeadline(Instant::now() + STARTUP_WAIT);
    cx.clone().with_extension(deadline)
}
