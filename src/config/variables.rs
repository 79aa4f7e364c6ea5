//! `${NAME}` in a value.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::text::is_identifier;

pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Replaces `${NAME}` and `${NAME:-default}` from the process's environment.
pub(crate) fn expand(text: &str) -> Result<String, String> {
    expand_from(text, &process_environment)
}

pub(super) fn expand_from(text: &str, environment: Environment) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (reference, after) = after
            .split_once('}')
            .ok_or("`${` is never closed; write `$${` for the characters themselves")?;
        let value = look_up(reference, environment)?;
        if is_url_password(&expanded, after) {
            expanded.extend(utf8_percent_encode(&value, URL_DELIMITERS));
        } else {
            expanded.push_str(&value);
        }
        rest = after;
    }
    Ok(expanded + rest)
}

fn look_up(reference: &str, environment: Environment) -> Result<String, String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    if !is_identifier(name) {
        return Err("a variable is written ${NAME} or ${NAME:-default}".into());
    }
    match (environment(name), default) {
        (Some(value), Some(default)) if value.is_empty() => Ok(default.to_owned()),
        (Some(value), _) => Ok(value),
        (None, Some(default)) => Ok(default.to_owned()),
        (None, None) => Err(format!("the environment variable {name} is not set")),
    }
}

/// What would end a URL's password early. `%` is not among them, so an encoded password stays as it is.
const URL_DELIMITERS: &AsciiSet = &CONTROLS
    .add(b'/')
    .add(b'?')
    .add(b'#')
    .add(b'@')
    .add(b' ')
    .add(b'\\');

fn is_url_password(before: &str, after: &str) -> bool {
    let account = || before.strip_suffix(':')?.split_once("://");
    after.starts_with('@') && account().is_some_and(|(_, user)| !user.contains('/'))
}
