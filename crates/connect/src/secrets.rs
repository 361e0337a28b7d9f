//! Moves an entry's secrets into files that only the user can read, and finds them there again.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolrail_config::{Piece, pieces};
use toolrail_process::Program;

use crate::{Error, folders, template};

const PUBLIC_HEADERS: [&str; 3] = ["accept", "content-type", "user-agent"];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
const LONG_OPTIONS: [&str; 5] = ["-path", "-port", "-profile", "-project", "-protocol"];
/// A run of letters and digits of this length is no word.
const MIN_TOKEN_LENGTH: usize = 20;

/// The secrets that were taken out of one entry, and are yet to be written.
pub(crate) struct Extracted {
    folder: PathBuf,
    files: Vec<(PathBuf, String)>,
}

/// Replaces whatever could be a secret by a reference to a file. It errs towards too much.
pub(crate) fn extract(id: &str, entry: &mut Value) -> Result<Extracted, Error> {
    let mut found = Extracted {
        folder: folders::unused(&root()?, id),
        files: Vec::new(),
    };
    let mut earlier = Vec::<String>::new();
    let words = entry.get_mut("command").and_then(Value::as_array_mut);
    for (at, word) in words.into_iter().flatten().enumerate() {
        let text = word.as_str().unwrap_or_default().to_owned();
        if is_masked(Program::new("").args(earlier.last()).args([&text]), &text)
            || is_short_password(&earlier, &text)
            || has_token(&text)
            || has_secret_part(&text)
        {
            found.take(&format!("argument-{at}"), word);
        }
        earlier.push(text);
    }
    for (name, value) in members(entry, "/env") {
        let text = value.as_str().unwrap_or_default();
        let is_path = is_new_file(text) || text.starts_with("${config_dir}/");
        if is_masked(Program::new("").envs([(name, text)]), text) && !is_path {
            found.take(name, value);
        }
    }
    for (name, value) in members(entry, "/transport_options/headers") {
        if !PUBLIC_HEADERS.contains(&&*name.to_ascii_lowercase()) {
            found.take(name, value);
        }
    }
    for key in ["url", "openapi"] {
        let url = entry.get_mut(key).filter(|url| {
            let text = url.as_str().unwrap_or_default();
            is_masked(Program::new("").args([text]), text) || has_token(text) || has_user(text)
        });
        url.into_iter().for_each(|url| found.take(key, url));
    }
    if let Some(token) = entry.pointer_mut("/auth/params/token") {
        found.take("token", token);
    }
    Ok(found)
}

/// Whether a variable's default may be a secret. References do not nest, so it cannot go to a file.
pub(crate) fn has_secret_default(entry: &Value) -> bool {
    pieces(&entry.to_string())
        .into_iter()
        .any(|piece| match piece {
            Piece::Reference {
                name,
                default: Some(text),
            } => {
                has_token(text)
                    || is_masked(Program::new("").args([format!("{name}={text}")]), text)
            }
            _ => false,
        })
}

/// The entry as it was before [`extract`].
pub(crate) fn restore(entry: &Value) -> Value {
    match entry {
        Value::String(text) => {
            let Ok(text) = template::rewrite::<Infallible>(text, |name, default| {
                let secret = own_file(name).and_then(|file| fs::read_to_string(file).ok());
                Ok(match secret {
                    Some(secret) => template::escape(secret.strip_suffix('\n').unwrap_or(&secret)),
                    None => template::reference(name, default),
                })
            });
            text.into()
        }
        Value::Array(items) => items.iter().map(restore).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key, restore(value)))
            .collect(),
        other => other.clone(),
    }
}

/// Deletes the files of an entry that is gone, but for those that `config` still names.
pub(crate) fn delete(entry: &Value, config: &str) {
    match entry {
        Value::String(text) => {
            for piece in pieces(text) {
                if let Piece::Reference { name, .. } = piece
                    && !config.contains(name)
                    && let Some(file) = own_file(name)
                {
                    remove(&file);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| delete(item, config)),
        Value::Object(members) => members.values().for_each(|value| delete(value, config)),
        _ => {}
    }
}

impl Extracted {
    /// The folder that gets them, if there are any.
    pub(crate) fn folder(&self) -> Option<&Path> {
        (!self.files.is_empty()).then_some(&self.folder)
    }

    pub(crate) fn write(&self) -> Result<(), Error> {
        for (file, secret) in &self.files {
            toolrail_edit::write_private(file, format!("{secret}\n").as_bytes())?;
        }
        Ok(())
    }

    pub(crate) fn discard(&self) {
        self.files.iter().for_each(|(file, _)| remove(file));
    }

    /// Variables stay where they are, and so does the word `Bearer` before one.
    fn take(&mut self, name: &str, value: &mut Value) {
        let text = value.as_str().unwrap_or_default();
        let parts = pieces(text);
        let is_literal = |piece: &Piece<'_>| matches!(piece, Piece::Literal(_));
        let mut done = String::new();
        for run in parts.chunk_by(|one, next| is_literal(one) && is_literal(next)) {
            let literal = String::from_iter(run.iter().map(|piece| match piece {
                Piece::Literal(text) => *text,
                Piece::Reference { .. } => "",
            }));
            let word = literal.trim().to_ascii_lowercase();
            done += &match run[0] {
                Piece::Reference { name, default } => template::reference(name, default),
                _ if SCHEMES.contains(&&*word) || !word.contains(char::is_alphanumeric) => {
                    template::escape(&literal)
                }
                _ => self.store(name, literal),
            };
        }
        *value = done.into();
    }

    fn store(&mut self, name: &str, secret: String) -> String {
        let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        // Some file systems ignore case.
        let is_taken = |name: &str| {
            self.files.iter().any(|(file, _)| {
                file.file_name()
                    .is_some_and(|it| it.eq_ignore_ascii_case(name))
            })
        };
        while is_taken(&name) {
            name.push('_');
        }
        let file = self.folder.join(name);
        let reference = template::reference(&format!("file:{}", folders::portable(&file)), None);
        self.files.push((file, secret));
        reference
    }
}

fn root() -> Result<PathBuf, Error> {
    Ok(folders::data()?.join("secrets"))
}

/// The file that a reference names, if it is one of ours.
fn own_file(reference: &str) -> Option<PathBuf> {
    let file = folders::expand(reference.strip_prefix("file:")?);
    let is_ours = file.parent()?.parent()? == root().ok()? && !reference.contains("..");
    is_ours.then_some(file)
}

fn remove(file: &Path) {
    let _ = fs::remove_file(file);
    let _ = file.parent().map(fs::remove_dir);
}

fn members<'a>(
    entry: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Value)> + use<'a> {
    entry
        .pointer_mut(pointer)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
}

/// Whether toolrail would hide any of `text` in what this program prints.
fn is_masked(program: Program, text: &str) -> bool {
    program.mask(text) != text
}

/// Whether `text` is a password after `-p`, in a word of its own or joined to it as MySQL wants.
fn is_short_password(earlier: &[String], text: &str) -> bool {
    let [program, options @ ..] = earlier else {
        return false;
    };
    let (before, value) = match (options, text.split_at_checked(2)) {
        ([before @ .., last], _) if last.eq_ignore_ascii_case("-p") => (before, text),
        (_, Some(("-p" | "-P", value))) if !is_long_option(text) => {
            (options, value.trim_start_matches('='))
        }
        _ => return false,
    };
    let is_package =
        Path::new(program).ends_with("npx") && before.iter().all(|it| it.starts_with('-'));
    let mut numbers = value.split([':', '.', '/']);
    let is_port = numbers.all(|it| it.parse::<u16>().is_ok() || matches!(it, "tcp" | "udp"));
    // A bare word may be a password even if the current folder has a file of that name.
    let is_file = value.contains(['/', '\\', '.']) && Path::new(value).exists();
    let is_written_out = (pieces(value).iter())
        .any(|piece| matches!(piece, Piece::Literal(literal) if !literal.is_empty()));
    is_written_out && !is_package && !is_port && !is_file
}

/// Go and PowerShell write long options with one dash.
fn is_long_option(text: &str) -> bool {
    let name = text.split('=').next().unwrap_or_default();
    LONG_OPTIONS.contains(&&*name.to_ascii_lowercase())
}

/// Such as the password of a connection string, or an option in the script of `sh -c`.
fn has_secret_part(text: &str) -> bool {
    let parts = text.split([';', ' ']).filter(|part| !part.is_empty());
    let parts = Vec::from_iter(parts.map(String::from));
    (0..parts.len()).any(|at| is_short_password(&parts[..at], &parts[at]))
        || is_masked(Program::new("").args(&parts), text)
        || text.to_ascii_lowercase().contains(";pwd=")
}

fn has_token(text: &str) -> bool {
    let is_token = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        let has_both_cases = run != run.to_lowercase() && run != run.to_uppercase();
        let is_word_list = run.split(['-', '_']).all(|word| word.len() < 12) && digits < 6;
        run.len() >= MIN_TOKEN_LENGTH && (digits > 1 || has_both_cases) && !is_word_list
    };
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    runs.any(is_token) && !Path::new(text).exists()
}

/// Such as the file that a server is to keep its data in.
fn is_new_file(text: &str) -> bool {
    let path = Path::new(text);
    path.is_absolute() && path.extension().is_some() && path.parent().is_some_and(Path::is_dir)
}

fn has_user(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| !url.username().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_option_has_a_password_unless_it_has_a_port_or_a_package() {
        for (command, expected) in [
            ("db-server -p hunter2", true),
            ("npx -y db-server -u ana -P 20271231", true),
            ("db-server -p src", true),
            ("db-server -p ./src", false),
            ("db-server -p 5432", false),
            ("docker run -p 127.0.0.1:80:80/tcp", false),
            ("uvx -p 3.12", false),
            ("npx -y -p db-server", false),
            ("db-server -u ana", false),
            ("db-server -u ana -phunter2", true),
            ("db-server -Phunter", true),
            ("db-server -p=hunter2", true),
            ("db-server -pñandú", true),
            ("db-server -p5432", false),
            ("db-server -p${DB}", false),
            ("db-server -p", false),
            ("db-server -Port", false),
            ("db-server -profile=work", false),
        ] {
            assert_eq!(has_secret_part(command), expected, "as a script: {command}");
            let mut words = Vec::from_iter(command.split(' ').map(String::from));
            let last = words.pop().unwrap();
            assert_eq!(is_short_password(&words, &last), expected, "{command}");
        }
    }
}
