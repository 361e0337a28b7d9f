//! Plans and makes the move of editors' servers into a config.
//!
//! The order is secrets, config, backup, editor's file. So a server is in at least one of the two
//! files wherever the command is killed, and running it again finishes the move.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use toolrail_edit::{Document, write_private};
use toolrail_editors::{APPS, App, BRIDGE_NAME, Denials};

use crate::bridge::{self, CommandLine};
use crate::config_file::CLIENTS;
use crate::import::import;
use crate::merge::{Merged, set_changes};
use crate::record::{Addition, Record, Step, keys};
use crate::servers::{ServerPlan, is_in_other_file, project_servers, user_servers};
use crate::{ConfigFile, Error, folders, secrets};

/// What `connect` would do. Making one writes nothing.
pub struct Plan<'a> {
    /// One for each file of the user's.
    pub files: Vec<FilePlan>,
    config: &'a ConfigFile,
    merged: Merged,
}

/// What becomes of one editor's file.
#[derive(Serialize)]
#[non_exhaustive]
pub struct FilePlan {
    /// The editor's id.
    pub editor: &'static str,
    /// The file.
    pub file: PathBuf,
    /// Whether the file is to be written.
    pub changes: bool,
    /// Why this editor cannot be connected.
    pub error: Option<String>,
    /// Its servers, and those of the current project.
    pub servers: Vec<ServerPlan>,
    /// The folder with the file as it was, once the plan is carried out.
    pub backup: Option<PathBuf>,
    #[serde(skip)]
    app: &'static App,
}

impl<'a> Plan<'a> {
    /// For these editors or, with none, for all that are installed.
    pub fn new(config: &'a ConfigFile, editors: &[&'static App]) -> Result<Self, Error> {
        let record = Record::read()?;
        let mut plan = Self {
            files: Vec::new(),
            merged: Merged::new(config, &record)?,
            config,
        };
        for app in APPS {
            let is_named = editors.iter().any(|named| named.id == app.id);
            for file in folders::user_files(app, is_named)
                .into_iter()
                .filter(|_| is_named || editors.is_empty())
            {
                let mut file = FilePlan::new(app, file);
                file.error = plan
                    .take_servers(&mut file, &record)
                    .err()
                    .map(|error| error.to_string());
                plan.files.push(file);
            }
        }
        // Only now, since an entry lists the variables of every editor's servers.
        for file in plan.files.iter_mut().filter(|file| file.error.is_none()) {
            let mut document = Document::read(&file.file)?;
            let before = document.text().to_owned();
            match file.edit(&mut document, config, &plan.merged) {
                Ok(_) => file.changes = document.text() != before,
                Err(error) => file.error = Some(error.to_string()),
            }
        }
        Ok(plan)
    }

    /// Whether anything is left to do.
    pub fn has_changes(&self) -> bool {
        self.files.iter().any(|file| file.changes)
    }

    /// Carries it out. An editor whose file cannot be written gets an `error`, and keeps its servers.
    pub fn apply(&mut self) -> Result<(), Error> {
        let _turn = Record::lock()?;
        let mut record = Record::read()?;
        self.write_config(&mut record)?;
        for file in self.files.iter_mut().filter(|file| file.changes) {
            match file.write(self.config, &self.merged, &mut record) {
                Ok(backup) => file.backup = backup,
                Err(error) => file.error = Some(error.to_string()),
            }
        }
        Ok(())
    }

    fn take_servers(&mut self, file: &mut FilePlan, record: &Record) -> Result<(), Error> {
        let app = file.app;
        let document = Document::read(&file.file)?;
        if file
            .file
            .metadata()
            .is_ok_and(|found| found.permissions().readonly())
        {
            return Err(Error::new("the file is read-only"));
        }
        let denials = self
            .config
            .loader()
            .editor_denials(app)
            .map_err(Error::new)?;
        check_room(app, &document, self.config, &denials)?;
        let of_projects = project_servers(app, &document, &file.file);
        let servers = user_servers(app, &document);
        let names = Vec::from_iter(
            servers
                .iter()
                .chain(&of_projects)
                .map(|server| server.name.clone()),
        );
        for mut server in servers {
            let take = || {
                let line = CommandLine::of(&server.entry);
                let url = ["httpUrl", "url", "serverUrl"]
                    .iter()
                    .find_map(|key| server.entry[key].as_str());
                if line.as_ref().is_some_and(CommandLine::runs_toolrail) {
                    return Err("it is toolrail".to_owned());
                }
                if denials.blocks_server(
                    &server.name,
                    line.iter().flat_map(CommandLine::words).collect(),
                    url,
                ) {
                    return Err("the editor's settings deny it".to_owned());
                }
                let extends = |other: &&ServerPlan| {
                    other.name == server.name
                        && other
                            .entry
                            .get("command")
                            .or(other.entry.get("url"))
                            .is_none()
                };
                if app.editor.merges_entries() && of_projects.iter().any(|other| extends(&other)) {
                    return Err("a project's file changes some of its keys".to_owned());
                }
                if app.editor.merges_entries() && is_in_other_file(app, &server.name, &file.file) {
                    return Err("another of the editor's files sets some of its keys".to_owned());
                }
                // The bridge leaves out a server whose name the editor still has.
                let is_overridden = |other: &ServerPlan| {
                    other.name == server.name
                        && other.moves_to.is_none()
                        && (other.project.is_none() || other.project == server.project)
                };
                if server.project.is_some()
                    && file.servers.iter().chain(&of_projects).any(is_overridden)
                {
                    return Err("it overrides a server of the same name, which stays".to_owned());
                }
                denials.needs_own_entry(&server.name).map_or(Ok(()), Err)?;
                import(app.editor, &server.entry)
            };
            let taken = take().and_then(|imported| {
                let entry = &imported.entry;
                let may_need_login =
                    entry.get("url").is_some() && entry.get("transport_options").is_none();
                let source = (app, &*server.name, server.project.as_deref());
                Ok((
                    self.merged
                        .take(self.config, record, source, &names, imported)?,
                    may_need_login,
                ))
            });
            match taken {
                Ok(((id, merged), may_need_login)) => {
                    server.moves_to = Some(id);
                    server.merged = merged;
                    server.may_need_login = may_need_login && !merged;
                }
                Err(reason) => server.reason = Some(reason),
            }
            file.servers.push(server);
        }
        let here = std::env::current_dir().unwrap_or_default();
        file.servers.extend(
            of_projects
                .into_iter()
                .filter(|server| server.project.as_deref() == here.to_str()),
        );
        Ok(())
    }

    fn write_config(&self, record: &mut Record) -> Result<(), Error> {
        let config = self.config.path();
        let mut entries = Vec::new();
        for (id, entry) in self.merged.changes() {
            let mut entry = entry.clone();
            let old = self.merged.before.get(&[CLIENTS, id]);
            if old.is_none() {
                secrets::extract(id, &mut entry)?.write()?;
            }
            // An entry that the user has made or changed is theirs, and outlasts `disconnect`.
            let is_ours = |it: &Addition| {
                it.config == config
                    && it.path == [CLIENTS, id]
                    && old.is_some_and(|old| it.is_unchanged(old))
            };
            let (path, value) = if old.is_none() || record.additions.iter().any(is_ours) {
                (vec![CLIENTS, id], &entry)
            } else {
                (vec![CLIENTS, id, "editors"], &entry["editors"])
            };
            let was_theirs = path.len() > 2
                && self.merged.before.get(&path).is_some()
                && !record.has_added(config, &path);
            if !was_theirs {
                record.additions.push(Addition::new(config, &path, value));
            }
            entries.push((id, old, entry));
        }
        record.write()?;
        self.config.update(|document| {
            for (id, old, entry) in &entries {
                if document.get(&[CLIENTS, id]) != *old {
                    return Err(Error::new(format!(
                        "{} has changed meanwhile; run the command again",
                        config.display()
                    )));
                }
                set_changes(document, id, entry)?;
            }
            self.config.load(document).map(drop)
        })
    }
}

impl FilePlan {
    /// The editor's name for people.
    pub fn title(&self) -> &'static str {
        self.app.title
    }

    fn new(app: &'static App, file: PathBuf) -> Self {
        Self {
            editor: app.id,
            file,
            changes: false,
            error: None,
            servers: Vec::new(),
            backup: None,
            app,
        }
    }

    /// Gives the servers that it took out. One that was changed since the plan was made stays.
    fn edit(
        &self,
        document: &mut Document,
        config: &ConfigFile,
        merged: &Merged,
    ) -> Result<Vec<(Vec<String>, String)>, Error> {
        let is_as_planned = |server: &&ServerPlan| {
            server.moves_to.is_some() && document.get(&keys(&server.path)) == Some(&server.entry)
        };
        let moving = Vec::from_iter(self.servers.iter().filter(is_as_planned));
        let entries = Vec::from_iter(moving.iter().map(|server| &server.entry));
        let entry = bridge::entry(
            self.app,
            document,
            config.path(),
            merged.after.text(),
            &entries,
        )?;
        document.set(&bridge::path(self.app, document), &entry)?;
        for server in &moving {
            document.remove(&keys(&server.path))?;
        }
        Ok(moving
            .into_iter()
            .filter_map(|server| Some((server.path.clone(), server.moves_to.clone()?)))
            .collect())
    }

    /// Gives the backup, if there was a file.
    fn write(
        &self,
        config: &ConfigFile,
        merged: &Merged,
        record: &mut Record,
    ) -> Result<Option<PathBuf>, Error> {
        let backup = folders::unused(&folders::data()?.join("backups"), self.editor);
        let earlier_steps = record.steps.len();
        toolrail_edit::update(&self.file, |document| {
            let before = Some(document.text().to_owned()).filter(|_| self.file.exists());
            let step = Step {
                editor: self.editor.into(),
                file: self.file.clone(),
                config: config.path().to_owned(),
                backup: backup.clone(),
                moved: self.edit(document, config, merged)?,
            };
            if let Some(before) = &before {
                write_private(&step.before(), before.as_bytes())?;
            }
            write_private(&step.after(), document.text().as_bytes())?;
            let kept = before.map(|_| step.before());
            record.steps.truncate(earlier_steps);
            record.steps.push(step);
            record.write().map(|()| kept)
        })
    }
}

/// Refuses an editor that would not run toolrail's entry, or has its name for something else.
fn check_room(
    app: &App,
    document: &Document,
    config: &ConfigFile,
    denials: &Denials,
) -> Result<(), Error> {
    let old = document.get(&bridge::path(app, document));
    if old.is_some_and(|old| CommandLine::of(old).is_none_or(|line| !line.serves(config.path()))) {
        return Err(Error::new(format!(
            "its entry {BRIDGE_NAME:?} is not for this config; rename that, or run `toolrail disconnect {}`",
            app.id
        )));
    }
    let entry = bridge::entry(app, document, config.path(), "", &[])?;
    let line = CommandLine::of(&entry);
    let is_off = entry["disabled"] == true || entry["enabled"] == false;
    if is_off
        || denials.blocks_server(
            BRIDGE_NAME,
            line.iter().flat_map(CommandLine::words).collect(),
            None,
        )
    {
        return Err(Error::new(format!(
            "its settings do not allow a server called {BRIDGE_NAME:?}"
        )));
    }
    Ok(())
}

/// These show no entry, since one may hold secrets.
impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.files).finish()
    }
}

impl fmt::Debug for FilePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FilePlan")
            .field(&self.file)
            .field(&self.servers)
            .finish()
    }
}
