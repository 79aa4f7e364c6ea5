//! The Jinja that dbt allows in a setting.

use anyhow::{anyhow, bail};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::Value;

/// The setting as text, or None if it is absent or empty. Errors never quote it, since it may be a password.
pub(super) fn render(setting: &Value, vars: &Value) -> anyhow::Result<Option<String>> {
    let template = match setting {
        Value::Null => return Ok(None),
        Value::Array(_) | Value::Object(_) => bail!("write a string or a number"),
        Value::String(template) => template,
        other => return Ok(Some(other.to_string())),
    };
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    let or_default = |found: Option<String>, name: &str, default: Option<minijinja::Value>| {
        let unset = || Error::new(ErrorKind::MissingArgument, format!("{name} is not set"));
        found.map(Into::into).or(default).ok_or_else(unset)
    };
    jinja.add_function("env_var", move |name: String, default| {
        or_default(std::env::var(&name).ok(), &name, default)
    });
    let vars = vars.clone();
    jinja.add_function("var", move |name: String, default| {
        let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
        or_default(vars.get(&name).map(text), &name, default)
    });
    // They only give the result a type.
    for filter in ["as_bool", "as_native", "as_number", "as_text"] {
        jinja.add_filter(filter, |value: minijinja::Value| value);
    }
    let text = jinja
        .render_str(template, ())
        .map_err(|error| match error.detail() {
            Some(detail) if error.kind() == ErrorKind::MissingArgument => anyhow!("{detail}"),
            _ => anyhow!("its Jinja cannot be evaluated: {}", error.kind()),
        })?;
    Ok(Some(text).filter(|it| !it.is_empty()))
}
