//! Passwords and tokens: the type that holds them, where they hide in a text, and how they are kept out of messages.

mod password_file;
mod value;

pub(crate) use password_file::{is_connection_string, password_before_host, read_password};
pub(crate) use value::Secret;
