//! Which tables a statement in the binlog may have changed.

const BOOKKEEPING: &str = "begin commit rollback savepoint release flush grant revoke";
const DEFINITIONS: &str = "create alter drop rename truncate optimize repair";

pub(super) enum Statement {
    Bookkeeping,
    Definition(Definition),
    /// Through views, triggers and functions, it may have written anywhere.
    Other,
}

/// In lower case, and without quotes.
pub(super) struct Definition {
    schema: String,
    text: String,
}

impl Statement {
    /// `schema` is the one that its session was in.
    pub(super) fn new(schema: &str, sql: &str) -> Self {
        let text = plain(sql);
        let is_among = |words: &str| words.split(' ').any(|it| it == first_word(&text));
        let is_harmless = ["set password", "set default role", "analyze table"]
            .iter()
            .any(|it| text.starts_with(it));
        if is_among(BOOKKEEPING) || is_harmless {
            return Self::Bookkeeping;
        }
        let (is_definition, schema) = (is_among(DEFINITIONS), plain(schema));
        let definition = Definition { schema, text };
        // The query of a CREATE TABLE is logged only if its rows are not, and it may call a function that writes.
        match is_definition && !(definition.names("table") && definition.names("select")) {
            true => Self::Definition(definition),
            false => Self::Other,
        }
    }
}

impl Definition {
    pub(super) fn may_alter(&self, [schema, table]: &[String; 2]) -> bool {
        let names_schema = self.names(schema);
        (self.names(table) && (names_schema || self.schema == plain(schema)))
            || names_schema && (self.names("database") || self.names("schema"))
    }

    /// A statement is in its client's character set, so only ASCII can be ruled out.
    fn names(&self, name: &str) -> bool {
        let (name, is_part) = (plain(name), |c: char| c.is_ascii_alphanumeric() || c == '_');
        let is_whole = |(at, _): (usize, &str)| {
            !self.text[..at].ends_with(is_part)
                && !self.text[at + name.len()..].starts_with(is_part)
        };
        match name.is_ascii() {
            true => self.text.match_indices(&name).any(is_whole),
            false => !self.text.is_ascii(),
        }
    }
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace(['`', '"'], " ")
}

/// A comment that names a version is run, so its content counts.
fn first_word(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = if let Some(rest) = text.strip_prefix("/*!").or(text.strip_prefix("/*m!")) {
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
        } else if let Some(rest) = text.strip_prefix("/*") {
            rest.split_once("*/").unwrap_or_default().1
        } else if text.starts_with("--") || text.starts_with('#') {
            text.split_once('\n').unwrap_or_default().1
        } else {
            return text
                .split(|c: char| !c.is_ascii_alphabetic())
                .next()
                .unwrap_or_default();
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_puts_in_doubt_what_it_may_have_changed() {
        for (schema, sql, expected) in [
            ("shop", "BEGIN", "nothing"),
            ("shop", "ROLLBACK TO `orders`", "nothing"),
            ("shop", "TRUNCATE`Orders`", "it"),
            (
                "",
                "/* x */ -- y\nRENAME TABLE shop.new TO shop.orders",
                "it",
            ),
            (
                "shop",
                "/*!40000 ALTER TABLE \"orders\" DROP PARTITION p0 */",
                "it",
            ),
            ("", "DROP DATABASE shop", "it"),
            ("shop", "ALTER TABLE orders_old ADD x int", "nothing"),
            ("other", "DROP TABLE orders", "nothing"),
            ("other", "/* create */ DELETE FROM a_view", "all"),
            ("shop", "SET STATEMENT x=1 FOR UPDATE t SET a=1", "all"),
            ("shop", "XA COMMIT X'01'", "all"),
            ("shop", "/* open", "all"),
            ("shop", "ANALYZE TABLE orders", "nothing"),
            ("shop", "ANALYZE UPDATE a_view SET a=1", "all"),
            ("other", "CREATE TABLE t AS SELECT writes()", "all"),
        ] {
            let found = match Statement::new(schema, sql) {
                Statement::Definition(it) if it.may_alter(&["shop".into(), "orders".into()]) => {
                    "it"
                }
                Statement::Other => "all",
                _ => "nothing",
            };
            assert_eq!(found, expected, "{sql}");
        }
    }
}
