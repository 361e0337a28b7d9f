//! `gateway`: its keys, and the credentials under `auth`.

use std::collections::HashMap;
use std::time::SystemTime;

use chrono::{DateTime, NaiveDate, NaiveTime};

use super::auth::scopes;
use crate::load::{Load, legal_name};
use crate::policy::{self, PolicySection};
use crate::syntax::{Entries, Field, Flag, HttpUrl, OneOrMany, Shorthand, Text, choice, section};
use crate::{ApiKey, GatewayAuth, Jwt, Tls};

section! {
    #[schemars(rename = "Gateway")]
    GatewaySection, unknown: Error, misplaced: super::misplaced::in_gateway, restricts: [
        "auth", "audit", "tls",
    ] {
        /// Host values to accept besides loopback.
        allowed_hosts: OneOrMany<Text>,
        /// Origin values to accept besides loopback.
        allowed_origins: OneOrMany<Text>,
        /// The URL by which clients reach the gateway, when it is behind a proxy.
        public_url: HttpUrl,
        /// Who may call. Needed off loopback, where `none` lets anyone in.
        auth: Shorthand<Open, AuthSection>,
        /// A redis:// or rediss:// URL, to share sessions among replicas. In memory by default.
        sessions: Text,
        /// At least 32 bytes, the same on every replica. Random by default.
        sealing_key: Text,
        /// A file that gets one JSON line for each call, relative to this one.
        audit: Shorthand<Text, AuditSection>,
        /// Keep the arguments of calls in the daemon's history, for `toolrail activity`. False by default.
        activity_arguments: Flag,
        /// A certificate, to speak TLS and HTTP/2. Its files are read again when they change.
        tls: TlsSection,
    }
}

section! {
    #[schemars(rename = "Tls", extend("required" = ["cert", "key"]))]
    TlsSection, unknown: Error, restricts: ["cert", "key"] {
        /// A PEM file with the certificate and then its chain, relative to this one.
        cert: Text,
        /// A PEM file with the private key, relative to this one.
        key: Text,
    }
}

section! {
    #[schemars(rename = "GatewayAuth")]
    AuthSection, unknown: Error {
        /// API keys, by the name of their holder.
        api_keys: Entries<Shorthand<Text, ApiKeySection>>,
        /// JSON Web Tokens.
        jwt: JwtSection,
    }
}

section! {
    #[schemars(rename = "ApiKey", extend("oneOf" = [{"required": ["key"]}, {"required": ["sha256"]}]))]
    ApiKeySection, unknown: Error, restricts: ["id", "agents", "policy", "expires"] {
        /// The bearer token.
        key: Text,
        /// In place of `key`, its SHA-256 hash in hexadecimal digits, as `toolrail keys new` writes it.
        sha256: Text,
        /// Any text that tells its holder from others who have had its name. Logins go by both.
        id: Text,
        /// The agents that it grants. All by default.
        agents: OneOrMany<Text>,
        /// The groups that its holder is in, for the conditions of rules.
        groups: OneOrMany<Text>,
        /// Opens the console and the admin API to it. False by default.
        admin: Flag,
        /// When it stops working: a date, meaning its start in UTC, or an RFC 3339 time.
        expires: Text,
        /// Which of its holder's calls may run, besides the other policies.
        policy: PolicySection,
    }
}

section! {
    #[schemars(rename = "Jwt", extend("required" = ["issuer", "audience"]))]
    JwtSection, unknown: Error, restricts: [
        "issuer", "audience", "algorithms", "agents_claim", "groups_claim", "scopes",
    ] {
        /// The required `iss`.
        issuer: Text,
        /// The required `aud`, or a list of those accepted.
        audience: OneOrMany<Text>,
        /// The claim that holds the audience. `aud` by default.
        audience_claim: Text,
        /// Where the issuer's keys are. By default it is discovered from the issuer.
        jwks_url: HttpUrl,
        /// The accepted algorithms.
        algorithms: OneOrMany<Algorithm>,
        /// The claim that lists the agents granted. By default a token grants all.
        agents_claim: Text,
        /// The claim that lists the caller's groups. By default, groups.
        groups_claim: Text,
        /// The group whose members may use the console and the admin API.
        admin_group: Text,
        /// A client at the issuer, through which people sign on to the console and to /logins.
        client_id: Text,
        /// That client's secret, if it has one.
        client_secret: Text,
        /// Scopes that a token must all have.
        scopes: OneOrMany<Text>,
        /// Scopes that clients are told to ask for, and that are not checked. By default, `scopes`.
        advertised_scopes: OneOrMany<Text>,
    }
}

section! {
    #[schemars(rename = "Audit", extend("required" = ["path"]))]
    AuditSection, unknown: Error {
        /// The file to append to, relative to this one.
        path: Text,
        /// Record each call's arguments. False by default.
        arguments: Flag,
        /// Run calls while their lines cannot be written. False by default.
        continue_on_error: Flag,
    }
}

choice!(Open(()) { "none" => (), });
choice!(Algorithm(&'static str) {
    "RS256" => "RS256", "RS384" => "RS384", "RS512" => "RS512",
    "PS256" => "PS256", "PS384" => "PS384", "PS512" => "PS512",
    "ES256" => "ES256", "ES384" => "ES384", "EdDSA" => "EdDSA",
});

/// Adds one file's `gateway.auth` to those of the earlier files. None of them is ever replaced.
pub(super) fn add_auth(cx: &mut Load<'_>, field: &Field<Shorthand<Open, AuthSection>>) {
    let Some(later) = read_auth(cx, field) else {
        return;
    };
    let first = *cx.draft.settings.auth_span.get_or_insert(field.span);
    // `is_open` cannot tell `none` from a section whose last key was revoked.
    let is_none = matches!(field.value, Some(Shorthand::Short(_)));
    let had_empty = cx.draft.settings.empty_auth_span.is_some();
    if later.is_open() && !is_none && !had_empty {
        cx.draft.settings.empty_auth_span = Some(field.span);
    }
    let Some(auth) = &mut cx.draft.config.gateway.auth else {
        cx.draft.config.gateway.auth = Some(later);
        return;
    };
    let mut conflicts = Vec::new();
    let was_none = auth.is_open() && !had_empty;
    if was_none != is_none {
        conflicts.push("one file has `auth: none`, and another asks for credentials".to_owned());
    }
    if auth.jwt.is_some() && later.jwt.is_some() && auth.jwt != later.jwt {
        conflicts.push("two files define `jwt` differently".to_owned());
    }
    for (name, key) in &later.api_keys {
        let twin = auth
            .api_keys
            .iter()
            .find(|(other, known)| *other != name && known.key == key.key);
        if auth.api_keys.get(name).is_some_and(|known| known != key) {
            conflicts.push(format!("two files define the API key `{name}` differently"));
        } else if let Some((other, _)) = twin {
            conflicts.push(format!("the API keys `{other}` and `{name}` are the same"));
        }
    }
    auth.api_keys.extend(later.api_keys);
    auth.jwt = auth.jwt.take().or(later.jwt);
    for conflict in conflicts {
        cx.report
            .error(field.span, format!("gateway.auth: {conflict}"))
            .also(first, "first here")
            .help("credentials add up across files; remove the one that should not hold");
    }
}

/// Refuses an empty `gateway.auth` unless another file has credentials, since it would let anyone in.
pub(super) fn check_credentials(cx: &mut Load<'_>) {
    let Some(span) = cx.draft.settings.empty_auth_span else {
        return;
    };
    let auth = cx.draft.config.gateway.auth.as_ref();
    if auth.is_none_or(GatewayAuth::is_open) && !cx.report.has_errors() {
        cx.report
            .error(span, "gateway.auth needs `api_keys` or `jwt`")
            .help("to let anyone call, write `auth: none`");
    }
}

fn read_auth(
    cx: &mut Load<'_>,
    field: &Field<Shorthand<Open, AuthSection>>,
) -> Option<GatewayAuth> {
    let mut auth = GatewayAuth::default();
    cx.draft.auth_origins.push(cx.origin(field.span));
    let Shorthand::Full(section) = field.value.as_ref()? else {
        return Some(auth);
    };
    let mut holders = HashMap::new();
    for (name, entry, span) in section.api_keys.entries() {
        let owner = format!("gateway.auth.api_keys.{name}");
        let (key, agents) = match entry {
            Shorthand::Short(key) => (Some(key), None),
            Shorthand::Full(full) if full.sha256.is_set() => {
                (hash(cx, &owner, full), full.agents.value.as_ref())
            }
            Shorthand::Full(full) => (
                full.key.require(&owner, &mut cx.report),
                full.agents.value.as_ref(),
            ),
        };
        let Some(key) = key.map(|key| key.0.trim()) else {
            continue;
        };
        if key.is_empty() {
            cx.report.error(*span, format!("{owner} has an empty key"));
        } else if let Some(other) = holders.insert(key, name) {
            cx.report.error(
                *span,
                format!("the API keys `{other}` and `{name}` are the same"),
            );
        }
        let agents = agents.map(|agents| {
            let named = agents
                .0
                .iter()
                .map(|(agent, span)| (legal_name(&agent.0), *span));
            cx.draft.settings.granted_agents.extend(named.clone());
            named.map(|(agent, _)| agent).collect()
        });
        let full = match entry {
            Shorthand::Short(_) => &ApiKeySection::default(),
            Shorthand::Full(full) => full,
        };
        auth.api_keys.insert(
            name.clone(),
            ApiKey {
                origin: cx.origin(*span),
                key: key.into(),
                hashed: full.sha256.is_set(),
                id: full.id.text().map(Into::into),
                agents,
                groups: full.groups.get().unwrap_or_default(),
                admin: full.admin.get() == Some(true),
                expires: expiry(cx, name, &full.expires),
                policy: policy::read(cx, &full.policy),
            },
        );
    }
    if let Some(jwt) = &section.jwt.value {
        auth.jwt = Some(read_jwt(cx, jwt)?);
    }
    Some(auth)
}

fn expiry(cx: &mut Load<'_>, name: &str, field: &Field<Text>) -> Option<SystemTime> {
    let text = field.text()?.trim();
    // Without this, `27-01-31` would be a day in the year 27.
    let has_year = text.find('-') == Some(4);
    let day = text.parse::<NaiveDate>().ok().filter(|_| has_year);
    let time = day.map(|day| day.and_time(NaiveTime::MIN).and_utc().into());
    let time = time.or_else(|| {
        DateTime::parse_from_rfc3339(text)
            .ok()
            .map(SystemTime::from)
    });
    match time {
        Some(time) if time > SystemTime::now() => {}
        Some(_) => {
            cx.report
                .warn(field.span, format!("the API key `{name}` has expired"));
        }
        None => {
            cx.report
                .error(
                    field.span,
                    "`expires` is not a date or a time with its zone",
                )
                .help("write 2027-01-31, or 2027-01-31T18:00:00Z");
        }
    }
    time
}

fn hash<'a>(cx: &mut Load<'_>, owner: &str, section: &'a ApiKeySection) -> Option<&'a Text> {
    let hash = section.sha256.value.as_ref()?;
    let problem = if section.key.is_set() {
        "takes only one of `key` and `sha256`"
    } else if hash.0.len() != 64 || !hash.0.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        "has a `sha256` that is not 64 hexadecimal digits"
    } else {
        return Some(hash);
    };
    cx.report
        .error(section.sha256.span, format!("{owner} {problem}"))
        .help("`toolrail keys new NAME` makes a key, and writes its hash");
    None
}

pub(super) fn add_tls(cx: &mut Load<'_>, field: &Field<TlsSection>) {
    let Some(section) = &field.value else { return };
    let [cert, key] = [&section.cert, &section.key].map(|file| {
        let name = file.require_text("gateway.tls", &mut cx.report)?;
        Some(cx.path(name, file.span))
    });
    if let Some((cert, key)) = cert.zip(key) {
        cx.draft.config.gateway.tls = Some(Tls { cert, key });
    }
}

/// Checks that callers can be told apart, can prove who they are in a browser, and keep their logins.
pub(super) fn check_per_caller(cx: &mut Load<'_>) {
    let Some(span) = cx.draft.per_caller else {
        return;
    };
    let gateway = &cx.draft.config.gateway;
    let Some(auth) = gateway.auth.as_ref().filter(|auth| !auth.is_open()) else {
        cx.report
            .error(
                span,
                "`per_caller` needs gateway.auth, to tell callers apart",
            )
            .help("give each person a key with `toolrail keys new NAME`, or set gateway.auth.jwt");
        return;
    };
    if gateway.sessions.is_some() && gateway.sealing_key.is_none() {
        cx.report
            .error(span, "with gateway.sessions, `per_caller` needs gateway.sealing_key, to encrypt the logins")
            .help("`openssl rand -hex 32` makes one; give every replica the same");
    }
    if auth.jwt.as_ref().is_some_and(|jwt| jwt.client_id.is_none()) {
        cx.report
            .warn(
                span,
                "to use a sign-in link, a caller with a JWT will have to paste it into the page",
            )
            .help("register a client at the issuer, and set gateway.auth.jwt.client_id");
    }
}

fn read_jwt(cx: &mut Load<'_>, section: &JwtSection) -> Option<Jwt> {
    let owner = "gateway.auth.jwt";
    let issuer = section.issuer.require_text(owner, &mut cx.report);
    let audiences: Vec<String> = section
        .audience
        .require(owner, &mut cx.report)?
        .clone()
        .into();
    if audiences.is_empty() || audiences.iter().any(String::is_empty) {
        cx.report.error(
            section.audience.span,
            format!("{owner} has an empty `audience`"),
        );
    }
    if !section.jwks_url.is_set() && HttpUrl::parse(issuer?).is_none() {
        let message =
            format!("{owner} needs `jwks_url`, since `issuer` is no URL to discover it from");
        cx.report.error(section.issuer.span, message);
    }
    if section
        .algorithms
        .value
        .as_ref()
        .is_some_and(|list| list.0.is_empty())
    {
        cx.report
            .error(
                section.algorithms.span,
                format!("{owner} has an empty `algorithms`"),
            )
            .help("name one, such as RS256; to accept any, remove the key");
    }
    if !section.client_id.is_set() {
        cx.report
            .no_effect([section.client_secret.presence()], "without `client_id`");
    }
    Some(Jwt {
        issuer: issuer?.to_owned(),
        audiences,
        audience_claim: section.audience_claim.string(),
        jwks_url: section.jwks_url.get(),
        scopes: scopes(&section.scopes),
        advertised_scopes: scopes(&section.advertised_scopes),
        algorithms: section
            .algorithms
            .items()
            .iter()
            .map(|(word, _)| word.0.to_owned())
            .collect(),
        agents_claim: section.agents_claim.string(),
        groups_claim: section.groups_claim.string(),
        admin_group: section.admin_group.string(),
        client_id: section.client_id.string(),
        client_secret: section.client_secret.text().map(Into::into),
    })
}
