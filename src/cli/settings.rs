//! Settings that are written as keys and values, and read as the flags of the same names.
//!
//! TOML runs, Python's keywords and a dbt model's `meta` are so checked by the code that checks the command line.

use anyhow::{anyhow, bail};
use clap::{Args, Command, FromArgMatches};
use toml::Value;

use crate::model::nearest;

/// The flags that one setting stands for. `text` spells each of its values.
pub(super) fn words(
    command: &Command,
    key: &str,
    value: &Value,
    text: fn(&Value) -> anyhow::Result<String>,
) -> anyhow::Result<Vec<String>> {
    let flag = match key {
        "json_output" => "json".to_owned(),
        "key" => "key-columns".to_owned(),
        _ => key.replace('_', "-"),
    };
    let Some(arg) = (command.get_arguments()).find(|arg| arg.get_long() == Some(&flag)) else {
        let flags = command.get_arguments().filter_map(|arg| arg.get_long());
        match nearest(&flag, flags) {
            Some(near) => bail!("unknown key; did you mean {}?", near.replace('-', "_")),
            None => bail!("unknown key"),
        }
    };
    let takes_pairs = (arg.get_value_names().into_iter().flatten()).any(|it| it.contains('='));
    let word = |value: &str| format!("--{flag}={value}");
    match (arg.get_action().takes_values(), value) {
        (false, Value::Boolean(on)) => Ok(Vec::from_iter(on.then(|| format!("--{flag}")))),
        (false, _) => bail!("write true or false"),
        (true, Value::Array(items)) => items.iter().map(|it| Ok(word(&text(it)?))).collect(),
        (true, Value::Table(pairs)) if takes_pairs => (pairs.iter())
            .flat_map(|(column, value)| {
                let values = value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice);
                values.iter().map(move |value| (column, value))
            })
            .map(|(column, value)| Ok(word(&format!("{column}={}", text(value)?))))
            .collect(),
        (true, value) => Ok(match arg.get_value_delimiter() {
            Some(comma) => text(value)?.split(comma).map(word).collect(),
            None => vec![word(&text(value)?)],
        }),
    }
}

/// The flags of `T` with this one setting made.
pub(super) fn read<T: Args + FromArgMatches>(
    key: &str,
    value: &Value,
    text: fn(&Value) -> anyhow::Result<String>,
) -> anyhow::Result<T> {
    let command = T::augment_args(Command::new("settings").no_binary_name(true));
    let words = words(&command, key, value, text)?;
    let matches = command.try_get_matches_from(words).map_err(complaint)?;
    Ok(T::from_arg_matches(&matches)?)
}

/// Without the usage and the advice, which speak of a command line.
pub(super) fn complaint(error: clap::Error) -> anyhow::Error {
    let complaint = error.to_string();
    let first_paragraph = complaint.split("\n\n").next().unwrap_or_default();
    anyhow!(first_paragraph.trim_start_matches("error: ").to_owned())
}

pub(super) fn scalar(value: &Value) -> anyhow::Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        _ => bail!("write a string or a number, not this {}", value.type_str()),
    }
}
