//! Arguments as CEL values. Whatever a provider might read otherwise than we do is refused.

use std::collections::{BTreeSet, HashMap};

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString,
};
use cel::common::value::Val;
use toolrail_registry::{RawJson, RawObject, ToolSpec, schema_types};

use super::schema::Schema;

/// Past this, a reader that keeps numbers as doubles gets another whole number than one that does not.
const MAX_EXACT_INTEGER: u64 = (1 << f64::MANTISSA_DIGITS) - 1;
/// The digits that it takes to tell any two doubles apart.
const MAX_DIGITS: usize = 17;
/// A default that is an object gets its members' defaults, which in a recursive schema never ends.
const MAX_NESTED_DEFAULTS: usize = 6;

pub(super) type Members = HashMap<CelMapKey<'static>, Box<dyn Val>>;

/// What a condition looks at.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reads {
    /// Whether it looks at the arguments at all.
    pub(crate) arguments: bool,
    /// Whether it looks at arguments that it does not name.
    pub(crate) all: bool,
    /// The arguments that it names.
    pub(crate) names: BTreeSet<String>,
    /// The other keys that it names: of an object inside the arguments or, with `all`, of the arguments.
    pub(crate) fields: BTreeSet<String>,
    /// Whether it looks at the tool's annotations.
    pub(crate) definition: bool,
}

/// What a tool's schema says of each argument.
#[derive(Default)]
pub(crate) struct Parameters {
    by_name: foldhash::HashMap<String, Parameter>,
    /// The whole schema, for its `$ref`s.
    root: Option<RawJson>,
}

#[derive(Default)]
struct Parameter {
    /// Empty allows any.
    types: Vec<String>,
    /// One for each branch that declares it.
    schemas: Vec<RawJson>,
}

impl Parameters {
    pub(crate) fn of(tool: &ToolSpec) -> Self {
        let mut parameters = foldhash::HashMap::<String, Parameter>::default();
        for (name, schema) in tool.parameter_schemas() {
            let parameter = parameters.entry(name.into_owned()).or_default();
            for kind in schema_types(&schema.to_object().unwrap_or_default()).unwrap_or_default() {
                if !parameter.types.contains(&kind) {
                    parameter.types.push(kind);
                }
            }
            parameter.schemas.push(schema);
        }
        Self {
            by_name: parameters,
            root: tool.json().get("inputSchema").cloned(),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// The arguments that a condition reads, with defaults filled in and nulls left out.
    pub(super) fn read(&self, given: &RawObject, reads: &Reads) -> Result<Members, String> {
        for (key, _) in given.iter() {
            if !reads.names.contains(key) && !self.by_name.contains_key(key) {
                check_case(key, &reads.names)?;
            }
            if reads.all && !self.by_name.contains_key(key) {
                check_case(key, self.by_name.keys())?;
                if !reads.names.contains(key) && !reads.fields.contains(key) {
                    check_case(key, &reads.fields)?;
                }
            }
        }
        let unnamed = reads
            .all
            .then(|| given.iter().map(|(key, _)| key).chain(self.names()));
        let names = reads.names.iter().map(String::as_str);
        let mut members = Members::new();
        for name in names.chain(unnamed.into_iter().flatten()) {
            let parameter = self.by_name.get(name);
            // Most conditions read a string or a number, which has no default to look for and no parts.
            let is_plain =
                |value: &RawJson| !matches!(value.as_bytes().first(), Some(b'{' | b'[' | b'n'));
            let declared = parameter.filter(|_| !given.get(name).is_some_and(is_plain));
            let declared = declared.map(|parameter| parameter.schemas.clone());
            let schema = Schema::new(self.root.as_ref(), declared.unwrap_or_default());
            let Some(value) = schema.value(name, given.get(name))? else {
                continue;
            };
            if let Some(parameter) = parameter.filter(|parameter| !parameter.accepts(value)) {
                return Err(format!(
                    "`{name}` must be of type {}",
                    parameter.types.join(" or ")
                ));
            }
            members.insert(name.to_owned().into(), convert(value, &schema, reads, 0)?);
        }
        Ok(members)
    }
}

impl Parameter {
    fn accepts(&self, value: &RawJson) -> bool {
        let names: &[&str] = match value.as_bytes().first() {
            Some(b'{') => &["object"],
            Some(b'[') => &["array"],
            Some(b'"') => &["string"],
            Some(b't' | b'f') => &["boolean"],
            _ => &["number", "integer"],
        };
        self.types.is_empty() || self.types.iter().any(|name| names.contains(&&**name))
    }
}

/// Go's JSON reader, for one, takes `Path` for `path`.
fn check_case<'a>(key: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars()
            .flat_map(char::to_lowercase)
            .flat_map(char::to_uppercase)
    }
    match names.into_iter().find(|name| folded(name).eq(folded(key))) {
        Some(name) => Err(format!("the key {key:?} could be taken for `{name}`")),
        None => Ok(()),
    }
}

/// `filled` counts the defaults that `value` is inside.
fn convert(
    value: &RawJson,
    schema: &Schema<'_>,
    reads: &Reads,
    filled: usize,
) -> Result<Box<dyn Val>, String> {
    if filled > MAX_NESTED_DEFAULTS {
        return Err("the defaults of its schema nest too deep".into());
    }
    Ok(match value.as_bytes().first() {
        Some(b'{') => {
            let object = value.to_object().ok_or("a key is not valid Unicode")?;
            let parts = schema.parts();
            let declared = parts.members.keys().map(String::as_str);
            let absent = declared.filter(|key| object.get(key).is_none());
            let present = object.iter().map(|(key, value)| (key, Some(value)));
            let mut members = Members::new();
            for (key, given) in present.chain(absent.map(|key| (key, None))) {
                if given.is_some() && !reads.fields.contains(key) {
                    check_case(key, &reads.fields)?;
                }
                if !parts.members.contains_key(key) {
                    check_case(key, parts.members.keys())?;
                }
                let schema = parts.members.get(key).unwrap_or(&parts.other_members);
                if let Some(value) = schema.value(key, given)? {
                    let filled = filled + usize::from(given.is_none());
                    members.insert(
                        key.to_owned().into(),
                        convert(value, schema, reads, filled)?,
                    );
                }
            }
            Box::new(CelMap::from(members))
        }
        Some(b'[') => {
            let items = value.to_array().ok_or("a list cannot be read")?;
            let parts = schema.parts();
            let items = items.iter().enumerate().map(|(index, item)| {
                let schema = parts.first_items.get(index).unwrap_or(&parts.other_items);
                convert(item, schema, reads, filled)
            });
            Box::new(CelList::from(items.collect::<Result<Vec<_>, _>>()?))
        }
        Some(b'"') => {
            let text = value.to_text().ok_or("a string is not valid Unicode")?;
            Box::new(CelString::from(text.into_owned()))
        }
        Some(b't') => Box::new(CelBool::from(true)),
        Some(b'f') => Box::new(CelBool::from(false)),
        Some(b'n') => Box::new(CelNull),
        _ => number(value.as_bytes())
            .ok_or("a number is too long for every program to read it alike")?,
    })
}

fn number(text: &[u8]) -> Option<Box<dyn Val>> {
    let text = std::str::from_utf8(text).ok()?;
    if !text.contains(['.', 'e', 'E']) {
        let whole: i64 = text.parse().ok()?;
        return (whole.unsigned_abs() <= MAX_EXACT_INTEGER)
            .then(|| Box::new(CelInt::from(whole)) as _);
    }
    let digits = text.split(['e', 'E']).next()?.replace(['-', '.'], "");
    let digits = digits.trim_matches('0').len();
    let double: f64 = text.parse().ok()?;
    let is_faithful = digits == 0 || (digits <= MAX_DIGITS && double.is_normal());
    is_faithful.then(|| Box::new(CelDouble::from(double)) as _)
}
