//! `toolrail keys`.
//!
//! It works on the files as they are written, so that a config whose variables are set only where it
//! is deployed can be kept elsewhere.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolrail_auth::{random_secret, sha256_hex};
use toolrail_config::Severity;
use toolrail_edit::Document;

use super::tools::wants_json;
use crate::args::{Global, KeysCommand, NewKeyArgs};
use crate::failure::{Exit, Failure};
use crate::sources::{self, Sources};
use crate::terminal::{self, Table};

const AUTH: [&str; 2] = ["gateway", "auth"];
const KEYS: [&str; 3] = ["gateway", "auth", "api_keys"];
/// Lets people, and scanners for leaked secrets, tell what a key is for.
const KEY_PREFIX: &str = "trk_";
/// A holder's id is so many digits of their first key's hash.
const ID_LENGTH: usize = 12;

/// One key, without its value or hash.
#[derive(Serialize)]
struct Listed {
    name: String,
    admin: bool,
    agents: Option<Vec<String>>,
    groups: Vec<String>,
    expires: Option<String>,
    hashed: bool,
    file: PathBuf,
}

pub(crate) fn run(command: &KeysCommand, global: &Global) -> Result<(), Failure> {
    if global.url.is_some()
        || global.stdio.is_some()
        || global.openapi.is_some()
        || global.agent.is_some()
    {
        return Err(Failure::usage(
            "keys works on a config file; to limit a new key to an agent, pass --grant",
        ));
    }
    let (sources, _) = Sources::new(global)?.or_any_default()?;
    let files = sources.files().into_iter().map(|path| {
        let document = Document::read(&path).map_err(Failure::usage)?;
        Ok((path, document))
    });
    let files = files.collect::<Result<Vec<_>, Failure>>()?;
    if files.is_empty() {
        sources.load()?;
    }
    let keys: Vec<_> = files
        .iter()
        .flat_map(|(path, document)| listed(path, document))
        .collect();
    match command {
        KeysCommand::List => list(&keys, global),
        KeysCommand::Revoke { name } => revoke(name, &keys, global),
        KeysCommand::New(args) => {
            let holder = keys.iter().find(|key| key.name == args.name);
            let with_auth = files
                .iter()
                .find(|(_, document)| document.get(&AUTH).is_some());
            let file = holder
                .map(|key| &key.file)
                .or(with_auth.or(files.first()).map(|(path, _)| path));
            new(
                args,
                file.ok_or_else(|| Failure::usage("name a config file with -c"))?,
                &sources,
                global,
            )
        }
    }
}

fn new(args: &NewKeyArgs, file: &Path, sources: &Sources, global: &Global) -> Result<(), Failure> {
    let name = &args.name;
    if name.is_empty()
        || name
            .chars()
            .any(|c| c.is_control() || c.is_whitespace() || c == '$')
    {
        return Err(Failure::usage(
            "a key's name is one word, such as ana or ana@example.com",
        ));
    }
    let key = format!("{KEY_PREFIX}{}", random_secret());
    let known_errors: HashSet<_> = errors(sources)
        .iter()
        .map(|it| it.message().to_owned())
        .collect();
    let (original, was_open) = toolrail_edit::update(file, |document| {
        let before = (document.text().to_owned(), document.get(&AUTH).is_none());
        write_entry(document, args, &sha256_hex(&key))?;
        Ok::<_, Failure>(before)
    })?;
    let (_, mut problems) = sources.load_quietly();
    // The loader only warns of this, and `--replace` keeps the old key's date.
    let expired = format!("the API key `{name}` has expired");
    problems.retain(|it| {
        let is_new_error = it.severity() == Severity::Error && !known_errors.contains(it.message());
        is_new_error || it.message() == expired
    });
    if !problems.is_empty() {
        sources::show(&problems);
        if problems.iter().any(|it| it.message() == expired) {
            terminal::note("The new key would not work. Pass --expires with a later date.");
        }
        fs::write(file, original).map_err(|error| {
            Failure::usage(format!("cannot restore {}: {error}", file.display()))
        })?;
        return Err(Failure::new(
            Exit::Usage,
            "no key was made, and the config is as it was",
        ));
    }
    let shown = sources::shown(file).display();
    terminal::note(format_args!(
        "This is the only time that {name}'s key is shown. {shown} has only its hash."
    ));
    if was_open {
        terminal::note("From now on, every client of `serve` over HTTP needs a key.");
    }
    if global.json {
        return terminal::print_json(&json!({"name": name, "key": key, "file": file}));
    }
    terminal::print(key)
}

fn write_entry(document: &mut Document, args: &NewKeyArgs, hash: &str) -> Result<(), Failure> {
    let name = args.name.as_str();
    if document.get(&AUTH).is_some_and(Value::is_string) {
        return Err(Failure::usage(
            "the config says `auth: none`, which lets everyone in; take that line out first",
        ));
    }
    let mut entry = Map::from_iter([("sha256".to_owned(), json!(hash))]);
    // Without it, they would get the logins of whoever had this name before.
    entry.extend((!args.replace).then(|| ("id".into(), json!(hash[..ID_LENGTH]))));
    entry.extend(args.admin.then(|| ("admin".into(), json!(true))));
    entry.extend((!args.grant.is_empty()).then(|| ("agents".into(), json!(args.grant))));
    entry.extend((!args.group.is_empty()).then(|| ("groups".into(), json!(args.group))));
    entry.extend(
        args.expires
            .iter()
            .map(|date| ("expires".into(), json!(date))),
    );
    let path = [&KEYS[..], &[name]].concat();
    match (document.get(&path), args.replace) {
        (Some(_), false) => {
            return Err(Failure::usage(format!(
                "{name:?} has a key already; to give them a new one, pass --replace"
            )));
        }
        (None, true) => return Err(Failure::usage(format!("{name:?} has no key to replace"))),
        (Some(Value::Object(_)), true) => {
            for (member, value) in &entry {
                document.set(&[&path[..], &[member]].concat(), value)?;
            }
            document.remove(&[&path[..], &["key"]].concat())?;
        }
        _ => document.set(&path, &entry.into())?,
    }
    Ok(())
}

fn list(keys: &[Listed], global: &Global) -> Result<(), Failure> {
    if wants_json(global) {
        return terminal::print_json(keys);
    }
    if keys.is_empty() {
        terminal::note("There are no keys. `toolrail keys new NAME` makes one.");
        return Ok(());
    }
    let mut table = Table::new(["NAME", "ROLE", "AGENTS", "GROUPS", "EXPIRES", "STORED AS"]);
    for key in keys {
        let agents = match key.agents.as_deref() {
            None => "all".to_owned(),
            Some([]) => "none".to_owned(),
            Some(agents) => agents.join(", "),
        };
        table.row([
            &key.name,
            if key.admin { "admin" } else { "caller" },
            &agents,
            &key.groups.join(", "),
            key.expires.as_deref().unwrap_or_default(),
            if key.hashed { "hash" } else { "value" },
        ]);
    }
    terminal::print(table)
}

fn revoke(name: &str, keys: &[Listed], global: &Global) -> Result<(), Failure> {
    let (entries, others): (Vec<_>, Vec<_>) = keys.iter().partition(|key| key.name == name);
    if entries.is_empty() {
        // Not repeated, since it may be the key itself.
        return Err(Failure::usage(
            "no key has this name; `toolrail keys list` shows the names",
        ));
    }
    for entry in entries {
        toolrail_edit::update(&entry.file, |document| {
            document.remove(&[&KEYS[..], &[name]].concat())?;
            // An empty section stays, since a gateway without it would let everyone in.
            if document.get(&KEYS).is_some_and(Value::is_null) {
                document.set(&KEYS, &json!({}))?;
            }
            Ok::<_, Failure>(())
        })?;
    }
    if others.is_empty() {
        terminal::warning(
            "that was the last key; unless gateway.auth has `jwt`, the config loads again once you make one",
        );
    }
    if global.json {
        return terminal::print_json(&json!({"name": name, "revoked": true}));
    }
    terminal::print(format_args!("Revoked {}'s key.", terminal::one_line(name)))
}

fn listed(file: &Path, document: &Document) -> Vec<Listed> {
    let texts = |value: &Value| {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        Vec::from_iter(items.iter().filter_map(Value::as_str).map(str::to_owned))
    };
    let entries = document.get(&KEYS).and_then(Value::as_object);
    let describe = |(name, entry): (&String, &Value)| Listed {
        name: name.clone(),
        // Anything but a plain no may come out as a yes, once variables are filled in.
        admin: entry
            .get("admin")
            .is_some_and(|flag| !flag.is_null() && *flag != false),
        agents: entry.get("agents").map(texts),
        groups: texts(&entry["groups"]),
        expires: entry["expires"].as_str().map(Into::into),
        hashed: entry.get("sha256").is_some(),
        file: file.into(),
    };
    entries.into_iter().flatten().map(describe).collect()
}

fn errors(sources: &Sources) -> Vec<toolrail_config::Diagnostic> {
    let (_, mut diagnostics) = sources.load_quietly();
    diagnostics.retain(|it| it.severity() == Severity::Error);
    diagnostics
}
