//! What the console's and the login page's requests share: state that outlasts a reload, who is
//! asking, and the record of what they did.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolrail_auth::{Access, Vouchers, random_secret};
use toolrail_registry::{AdminAction, Event, RateLimit};

use crate::activity::Activity;
use crate::response::Failure;
use crate::{Backend, Settings};

const SESSION_SCHEME: &str = "Session ";
const SIGN_ON_BURST: u32 = 100;
const SIGN_ON_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Site {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) settings: ArcSwap<Settings>,
    /// Set once there is an admin to look at it.
    pub(crate) activity: OnceLock<Arc<Activity>>,
    /// Tells this process from other replicas.
    pub(crate) replica: String,
    /// Anyone can begin a single sign-on, and each costs the issuer a request.
    pub(crate) sign_ons: Mutex<RateLimit>,
}

/// One request for a path that is not MCP's.
pub(crate) struct Request<'a> {
    pub(crate) site: &'a Arc<Site>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) head: &'a Parts,
    pub(crate) body: &'a [u8],
}

/// Someone whose credential, or whose browser's session, holds.
pub(crate) struct Visitor {
    pub(crate) access: Access,
    pub(crate) session: Session,
    /// Unset if the request had the credential itself.
    pub(crate) session_token: Option<String>,
}

/// What a browser's session stands for. The credential is checked again at each request, so the
/// session ends when that is revoked or expires.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) authorization: String,
    /// It began with a link, which its maker could have sent to someone else.
    pub(crate) is_from_ticket: bool,
}

impl Site {
    pub(crate) fn new(backend: Arc<dyn Backend>, settings: Arc<Settings>) -> Self {
        Self {
            backend,
            settings: ArcSwap::new(settings),
            activity: OnceLock::new(),
            replica: random_secret()[..8].into(),
            sign_ons: RateLimit::new(SIGN_ON_BURST, SIGN_ON_INTERVAL).into(),
        }
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(site: &'a Arc<Site>, head: &'a Parts, body: &'a [u8]) -> Self {
        Self {
            settings: site.settings.load_full(),
            site,
            head,
            body,
        }
    }

    pub(crate) async fn visitor(&self) -> Result<Visitor, Failure> {
        let header = self.head.headers.get(header::AUTHORIZATION);
        let header = header
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let token = header.strip_prefix(SESSION_SCHEME);
        let ended = || {
            Failure::new(
                StatusCode::UNAUTHORIZED,
                "the session has ended; sign in again",
            )
        };
        let session = match token {
            Some(token) => self.sessions().read(token).await?.ok_or_else(ended)?,
            None => Session {
                authorization: header.into(),
                is_from_ticket: false,
            },
        };
        Ok(Visitor {
            access: self.verify(&session).await?,
            session,
            session_token: token.map(Into::into),
        })
    }

    pub(crate) async fn verify(&self, session: &Session) -> Result<Access, Failure> {
        let verifier = self.settings.verifier.as_ref().ok_or_else(|| {
            Failure::forbidden(
                "this gateway has no credentials; make one with `toolrail keys new NAME --admin`",
            )
        })?;
        let header = HeaderValue::try_from(&session.authorization).ok();
        Ok(verifier.verify(header.as_ref()).await?)
    }

    /// The address that it came from.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        let address = self.head.extensions.get::<SocketAddr>();
        address.map(|address| address.ip().to_canonical())
    }

    pub(crate) fn sessions(&self) -> Vouchers {
        Vouchers::new(self.settings.records.clone(), "browser")
    }

    pub(crate) fn tickets(&self) -> Vouchers {
        Vouchers::new(self.settings.records.clone(), "ticket")
    }

    /// The JSON body. An empty one reads as `{}`.
    pub(crate) fn json<T: DeserializeOwned>(&self, expected: &str) -> Result<T, Failure> {
        let body = if self.body.is_empty() {
            b"{}"
        } else {
            self.body
        };
        // serde's own message could quote a secret.
        serde_json::from_slice(body).map_err(|_| {
            Failure::bad_request(format!("the body is a JSON object, with {expected}"))
        })
    }

    /// A parameter of the query, unless it is empty.
    pub(crate) fn query(&self, name: &str) -> Option<String> {
        let query = self.head.uri.query().unwrap_or_default();
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        let (_, value) = pairs.find(|(key, value)| key == name && !value.is_empty())?;
        Some(value.into_owned())
    }

    /// Does `work` if it can be recorded, and records it.
    pub(crate) async fn audited<T>(
        &self,
        caller: &(impl Display + Sync + ?Sized),
        action: &'static str,
        target: &str,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if let Some(Err(error)) = self.site.backend.operations().map(|it| it.check_audit()) {
            let message = format!("nothing was done, since it could not be recorded: {error}");
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let mut record = Recording {
            site: self.site,
            action: AdminAction {
                caller: caller.to_string(),
                action,
                target: target.into(),
                outcome: "cancelled",
            },
        };
        let outcome = work.await;
        record.action.outcome = match &outcome {
            Ok(_) => "ok",
            Err(failure) if failure.status == StatusCode::FORBIDDEN => "denied",
            Err(_) => "failed",
        };
        outcome
    }
}

/// Sends the event when dropped, so that hanging up halfway leaves a record too.
struct Recording<'a> {
    site: &'a Site,
    action: AdminAction,
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        let AdminAction {
            caller,
            action,
            target,
            outcome,
        } = &self.action;
        tracing::info!("{caller}: {action} {target:?}: {outcome}");
        let event = Event::Admin(Arc::new(self.action.clone()));
        self.site.backend.events().send(event);
    }
}

impl std::fmt::Debug for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Site").field(&self.replica).finish()
    }
}
