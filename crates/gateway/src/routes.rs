//! Maps `/mcp` and `/agents/NAME/mcp` to views, for the callers that may use them.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::stream::BoxStream;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, header};
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use toolrail_auth::{Access, Caller, Denial};
use toolrail_mcp::server::McpHandler;
use toolrail_registry::{CallContext, CallError, ErrorKind, Method};
use toolrail_transport::server::{Admission, Routes};

use crate::activity::Activity;
use crate::response::refusal;
use crate::site::{Request, Site};
use crate::{Backend, Settings, admin, logins, pages};

/// The routes of a gateway, for an [`HttpService`](toolrail_transport::server::HttpService).
#[derive(Debug)]
pub struct Gateway<B> {
    backend: Arc<B>,
    site: Arc<Site>,
    current: ArcSwap<Current>,
}

#[derive(Debug)]
struct Current {
    settings: Arc<Settings>,
    default_handler: OnceLock<Arc<McpHandler>>,
    /// By the agent in the path.
    handlers: RwLock<HashMap<String, Arc<McpHandler>>>,
}

impl<B: Backend> Gateway<B> {
    /// A gateway in front of `backend`.
    pub fn new(backend: B, settings: Settings) -> Self {
        let backend = Arc::new(backend);
        let current = Current::new(settings);
        let site = Arc::new(Site::new(backend.clone(), current.settings.clone()));
        let gateway = Self {
            backend,
            site,
            current: ArcSwap::new(current),
        };
        gateway.attend_to_admins();
        gateway
    }

    /// What it serves.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        Settings::clone(&self.current.load().settings)
    }

    /// Puts `settings` in force, and has the backend asked for its views again.
    pub fn update(&self, settings: Settings) {
        let current = Current::new(settings);
        self.site.settings.store(current.settings.clone());
        self.current.store(current);
        self.attend_to_admins();
    }

    /// Starts what only admins use, once there are any.
    fn attend_to_admins(&self) {
        let settings = self.site.settings.load();
        if settings.approvals.is_none() {
            return;
        }
        let activity = self.site.activity.get_or_init(|| {
            if settings.has_replicas
                && let Ok(runtime) = Handle::try_current()
            {
                runtime.spawn(admin::relay_approvals(Arc::downgrade(&self.site)));
            }
            Activity::subscribe(&self.backend.events())
        });
        activity
            .keeps_arguments
            .store(settings.shows_arguments, Ordering::Relaxed);
    }

    fn handler(&self, current: &Current, agent: Option<&str>) -> Result<Arc<McpHandler>, String> {
        let known = match agent {
            Some(agent) => current.handlers.read().get(agent).cloned(),
            None => current.default_handler.get().cloned(),
        };
        if let Some(handler) = known {
            return Ok(handler);
        }
        let view = self.backend.view(agent)?;
        let seal = current.settings.seal.clone();
        let service =
            logins::with_sign_in_links(view.service, view.agent.as_deref(), &current.settings);
        let handler = McpHandler::new(view.agent.unwrap_or_default(), service, seal);
        let handler = Arc::new(
            handler
                .private(current.settings.verifier.is_some())
                .events(self.backend.events()),
        );
        Ok(match agent {
            Some(agent) => current
                .handlers
                .write()
                .entry(agent.into())
                .or_insert(handler)
                .clone(),
            None => current.default_handler.get_or_init(|| handler).clone(),
        })
    }

    /// The agents that `access` lists and that are served here.
    fn granted<'a>(&self, current: &Current, access: &'a Access) -> Vec<&'a str> {
        let listed = access
            .agents()
            .unwrap_or_default()
            .iter()
            .map(String::as_str);
        let is_served = |name: &&str| !name.is_empty() && self.handler(current, Some(name)).is_ok();
        listed.filter(is_served).collect()
    }
}

impl Current {
    fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.into(),
            default_handler: OnceLock::new(),
            handlers: RwLock::default(),
        })
    }
}

#[async_trait]
impl<B: Backend> Routes for Gateway<B> {
    async fn admit(
        &self,
        mount: &str,
        head: &Parts,
        address: Option<IpAddr>,
    ) -> Result<Admission, Response<Bytes>> {
        let current = self.current.load_full();
        let agent = agent_of(mount);
        let deny = |caller: &Caller, denial: Denial, advice: &str| {
            let cx = CallContext::new().with_extension(caller.clone().at(address));
            let reason = CallError::new(ErrorKind::Denied, denial.to_string());
            self.backend
                .events()
                .refused(agent.as_deref(), &cx, asked_for(head), reason);
            (current.settings).deny_with(&denial, advice, head, head.uri.path())
        };
        let access = current.settings.verify(head).await;
        let access = access.map_err(|denial| deny(&Caller::anonymous(), denial, ""))?;
        if agent.is_none() && !mount.is_empty() {
            return Err(refusal(
                StatusCode::NOT_FOUND,
                "MCP is at /mcp and /agents/NAME/mcp",
            ));
        }
        let mut handler = self.handler(&current, agent.as_deref());
        let mut own_mount = None;
        // Before the 404, which would tell which agents there are.
        if let Some(access) = &access
            && let Err(denial) = access.permit(served_agent(agent.as_deref(), &handler))
        {
            match &self.granted(&current, access)[..] {
                // Under the view's own mount, its session ends if the key comes to grant another.
                [only] if agent.is_none() => {
                    handler = self.handler(&current, Some(only));
                    own_mount = Some(format!("/agents/{only}"));
                }
                granted => {
                    let advice = paths(&current.settings.base_path, granted);
                    return Err(deny(access.caller(), denial, &advice));
                }
            }
        }
        let expires_at = access.as_ref().and_then(Access::expires_at);
        let caller = match access {
            Some(access) => Some(access.caller().clone()),
            None => head
                .headers
                .get(header::AUTHORIZATION)
                .and_then(Caller::from_authorization),
        };
        let handler = handler.map_err(|reason| refusal(StatusCode::NOT_FOUND, &reason))?;
        let admission = Admission::new(handler, caller.unwrap_or_default().at(address));
        Ok(admission.expires_at(expires_at).under(own_mount))
    }

    async fn still_admits(&self, mount: &str, authorization: Option<&HeaderValue>) -> bool {
        let current = self.current.load_full();
        let Some(verifier) = &current.settings.verifier else {
            return true;
        };
        let agent = agent_of(mount);
        let handler = self.handler(&current, agent.as_deref());
        verifier
            .still_grants(authorization, served_agent(agent.as_deref(), &handler))
            .await
    }

    async fn page(&self, head: &Parts) -> Option<Response<Bytes>> {
        pages::respond(&Request::new(&self.site, head, &[])).await
    }

    async fn events(&self, head: &Parts) -> Option<BoxStream<'static, Bytes>> {
        admin::events(&Request::new(&self.site, head, &[])).await
    }

    async fn post(&self, head: &Parts, body: Bytes) -> Option<Response<Bytes>> {
        pages::respond(&Request::new(&self.site, head, &body)).await
    }

    fn resource_metadata(&self, head: &Parts) -> Option<String> {
        let settings = &self.current.load().settings;
        let has_metadata = settings.verifier.is_some();
        has_metadata.then(|| settings.metadata_url(head, head.uri.path()))
    }

    fn public_path(&self) -> Option<String> {
        let url = self.current.load().settings.public_url.clone()?;
        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix("/mcp").unwrap_or(path);
        (!path.is_empty()).then(|| path.to_owned())
    }

    fn allows_host(&self, host: &str) -> bool {
        self.current.load().settings.allows_host(host)
    }

    fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        self.current.load().settings.is_own_origin(origin, host)
    }

    fn allows_origin(&self, origin: &str) -> bool {
        self.current.load().settings.allows_origin(origin)
    }
}

/// Tells a caller that is refused where it may go.
fn paths(base: &str, agents: &[&str]) -> String {
    let paths = Vec::from_iter(
        agents
            .iter()
            .map(|name| format!("{base}/agents/{name}/mcp")),
    );
    if paths.is_empty() {
        return "; it grants none that is served here".to_owned();
    }
    format!("; it may use {}", paths.join(", "))
}

/// What a request asks for, where its headers say so, as those of 2026-07-28 do.
fn asked_for(head: &Parts) -> Option<(Method, &str)> {
    let text = |name| head.headers.get(name)?.to_str().ok();
    let mut methods = [Method::CallTool, Method::GetPrompt, Method::ReadResource].into_iter();
    let method = methods.find(|method| Some(method.as_str()) == text("mcp-method"))?;
    Some((method, text("mcp-name")?))
}

fn agent_of(mount: &str) -> Option<Cow<'_, str>> {
    let name = mount
        .strip_prefix("/agents/")
        .filter(|name| !name.is_empty())?;
    Some(percent_decode_str(name).decode_utf8_lossy())
}

/// The agent in the path, or else the one whose view is the default.
fn served_agent<'a>(
    asked: Option<&'a str>,
    handler: &'a Result<Arc<McpHandler>, String>,
) -> Option<&'a str> {
    let found = handler.as_ref().ok().map(|handler| handler.name());
    asked.or(found).filter(|name| !name.is_empty())
}
