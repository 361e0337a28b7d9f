//! Finds the servers in an editor's files.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use toolrail_edit::Document;
use toolrail_editors::{App, BRIDGE_NAME, Editor};

use crate::{bridge, folders};

/// What becomes of one server.
#[derive(Serialize)]
#[non_exhaustive]
pub struct ServerPlan {
    /// Its name in the editor.
    pub name: String,
    /// The project that it is for, if it is not for all.
    pub project: Option<String>,
    /// Its name in the config, unless it stays.
    pub moves_to: Option<String>,
    /// Whether the config has it already, perhaps from another editor.
    pub merged: bool,
    /// Why it stays in the editor.
    pub reason: Option<String>,
    /// Whether it is a URL with no credentials, for which the editor may hold a login.
    pub may_need_login: bool,
    #[serde(skip)]
    pub(crate) path: Vec<String>,
    #[serde(skip)]
    pub(crate) entry: Value,
}

impl ServerPlan {
    fn all_in(document: &Document, table: &[&str], project: Option<&str>) -> Vec<Self> {
        let entries = document
            .get(table)
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let servers = entries.map(|(name, entry)| Self {
            name: name.clone(),
            project: project.map(Into::into),
            moves_to: None,
            merged: false,
            reason: None,
            may_need_login: false,
            path: table
                .iter()
                .copied()
                .chain([&**name])
                .map(Into::into)
                .collect(),
            entry: entry.clone(),
        });
        servers.collect()
    }
}

/// With those that Claude Code keeps there for single projects.
pub(crate) fn user_servers(app: &App, document: &Document) -> Vec<ServerPlan> {
    let mut servers = ServerPlan::all_in(document, &bridge::table(app, document), None);
    servers.retain(|server| server.name != BRIDGE_NAME);
    for project in known_projects(document).filter(|_| app.editor == Editor::ClaudeCode) {
        servers.extend(ServerPlan::all_in(
            document,
            &["projects", project, app.table],
            Some(project),
        ));
    }
    servers
}

/// Those in the files of the current project, and of the others that the editor has opened. Such a
/// file is shared with people who have no toolrail, and the editor asks before it trusts one.
pub(crate) fn project_servers(app: &App, document: &Document, user_file: &Path) -> Vec<ServerPlan> {
    let here = std::env::current_dir().unwrap_or_default();
    let reads_others = app.editor.merges_entries() || app.editor == Editor::ClaudeCode;
    let others =
        known_projects(document).filter(|project| reads_others && here != Path::new(project));
    let mut servers = Vec::new();
    for project in here.to_str().into_iter().chain(others) {
        for file in app.project_files(Path::new(project)) {
            let is_users = same_file::is_same_file(&file, user_file).unwrap_or(false);
            let Some(document) = Document::read(&file).ok().filter(|_| !is_users) else {
                continue;
            };
            for mut server in
                ServerPlan::all_in(&document, &bridge::table(app, &document), Some(project))
            {
                let name = file.strip_prefix(project).unwrap_or(&file).display();
                server.reason = Some(format!("{name} is the project's, and others may share it"));
                servers.push(server);
            }
        }
    }
    servers
}

/// opencode reads both `opencode.json` and `opencode.jsonc`, and merges their entries.
pub(crate) fn is_in_other_file(app: &App, name: &str, user_file: &Path) -> bool {
    folders::user_files(app, false)
        .iter()
        .filter(|file| !same_file::is_same_file(file, user_file).unwrap_or(true))
        .filter_map(|file| Document::read(file).ok())
        .any(|other| {
            user_servers(app, &other)
                .iter()
                .any(|server| server.name == name)
        })
}

fn known_projects(document: &Document) -> impl Iterator<Item = &str> {
    let projects = document.get(&["projects"]).and_then(Value::as_object);
    projects
        .into_iter()
        .flat_map(|all| all.keys())
        .map(|folder| &**folder)
}

/// It shows no entry, since that may hold secrets.
impl fmt::Debug for ServerPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServerPlan").field(&self.name).finish()
    }
}
