//! SQL as a flat list of tokens, each with the number of brackets around it.

/// How an engine writes SQL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Grammar {
    Standard,
    /// Its `/` keeps the remainder of two integers, as MySQL's does.
    DuckDb,
    /// A backslash escapes, and a comment that starts with `!` is code.
    MySql,
    /// A name may also stand in square brackets.
    Sqlite,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    QuotedName,
    Text,
    Number,
    Sign,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// Without its quotes.
    pub text: String,
    /// A bracket is as deep as what is outside it. So are `CASE` and its `END`.
    pub depth: usize,
    pub grammar: Grammar,
    /// The SQL from the token's start on, and the token's length there.
    place: (&'a str, usize),
}

impl Token<'_> {
    /// Whether it is one of these keywords or signs, which are in lower case and between spaces.
    pub fn is(&self, choices: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign)
            && (choices.split(' ')).any(|it| self.text.eq_ignore_ascii_case(it))
    }
}

pub(super) fn tokens(mut sql: &str, grammar: Grammar) -> Vec<Token<'_>> {
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    let mut open_cases = 0_usize;
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c) || !c.is_ascii();
    let is_operator = |c: char| "<>=!~|&@#?".contains(c);
    while let Some(first) = sql.chars().next() {
        let up_to = |end: &str| sql.find(end).map_or(sql.len(), |at| at + end.len());
        let span = |is: &dyn Fn(char) -> bool| sql.find(|c| !is(c)).unwrap_or(sql.len());
        let is_number = sql
            .trim_start_matches('.')
            .starts_with(|c: char| c.is_ascii_digit());
        let (kind, length, text) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8(), None),
            '/' if grammar == Grammar::MySql && sql.starts_with("/*!") => (None, 3, None),
            '/' if sql.starts_with("/*") => (None, up_to("*/"), None),
            '-' if sql.starts_with(if grammar == Grammar::MySql {
                "-- "
            } else {
                "--"
            }) =>
            {
                (None, up_to("\n"), None)
            }
            '#' if grammar == Grammar::MySql => (None, up_to("\n"), None),
            '\'' | '"' | '`' | '[' if first != '[' || grammar == Grammar::Sqlite => {
                let kind = if first == '\'' {
                    Kind::Text
                } else {
                    Kind::QuotedName
                };
                let (length, text) = quoted(sql, first, grammar == Grammar::MySql && first == '\'');
                (Some(kind), length, Some(text))
            }
            '$' if grammar == Grammar::Standard
                && let Some((length, text)) = dollar_quoted(sql) =>
            {
                (Some(Kind::Text), length, Some(text.to_owned()))
            }
            _ if is_number => (Some(Kind::Number), number_length(sql), None),
            _ if is_word(first) => (Some(Kind::Word), span(&is_word), None),
            ':' => (Some(Kind::Sign), span(&|c| c == ':'), None),
            '-' if sql.starts_with("->") => (
                Some(Kind::Sign),
                2 + usize::from(sql.starts_with("->>")),
                None,
            ),
            _ if is_operator(first) => {
                let length = span(&is_operator);
                let ignores_case = sql[length - 1..].starts_with("~*");
                (Some(Kind::Sign), length + usize::from(ignores_case), None)
            }
            _ => (Some(Kind::Sign), 1, None),
        };
        if let Some(kind) = kind {
            let is_sign = |signs: &str| kind == Kind::Sign && signs.contains(first);
            let is_keyword = |word| kind == Kind::Word && sql[..length].eq_ignore_ascii_case(word);
            let (is_case, is_end) = (is_keyword("case"), is_keyword("end") && open_cases > 0);
            open_cases = open_cases + usize::from(is_case) - usize::from(is_end);
            depth = depth.saturating_sub((is_sign(")]") || is_end).into());
            tokens.push(Token {
                kind,
                text: text.unwrap_or_else(|| sql[..length].to_owned()),
                depth,
                grammar,
                place: (sql, length),
            });
            depth += usize::from(is_sign("([") || is_case);
        }
        sql = &sql[length..];
    }
    tokens
}

fn number_length(sql: &str) -> usize {
    let mut pairs = sql.bytes().zip(sql.bytes().skip(1));
    let end = pairs.position(|pair| match pair {
        (b'e' | b'E', b'+' | b'-') => false,
        (_, next) => !next.is_ascii_alphanumeric() && !b"._".contains(&next),
    });
    end.map_or(sql.len(), |at| at + 1)
}

/// The length of PostgreSQL's `$tag$text$tag$`, and the text.
fn dollar_quoted(sql: &str) -> Option<(usize, &str)> {
    let tag = &sql[..sql[1..].find('$')? + 2];
    let (text, _) = sql[tag.len()..].split_once(tag)?;
    Some((text.len() + 2 * tag.len(), text))
}

/// The length of what starts with the quote `open`, and the text in it.
fn quoted(sql: &str, open: char, has_escapes: bool) -> (usize, String) {
    let close = if open == '[' { ']' } else { open };
    let (mut rest, mut text) = (sql[1..].chars(), String::new());
    while let Some(c) = rest.next() {
        match c {
            '\\' if has_escapes => text.extend(rest.next().map(|it| match it {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                _ => it,
            })),
            _ if c != close => text.push(c),
            _ if rest.as_str().starts_with(open) && open == close => text.extend(rest.next()),
            _ => break,
        }
    }
    (sql.len() - rest.as_str().len(), text)
}

/// The SQL of these tokens, as it was written.
pub(super) fn written<'a>(tokens: &[Token<'a>]) -> &'a str {
    let Some((first, last)) = tokens.first().zip(tokens.last()) else {
        return "";
    };
    &first.place.0[..first.place.0.len() - last.place.0.len() + last.place.1]
}

/// What is inside the first brackets, and what follows them.
pub(super) fn bracketed<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let Some(open) = tokens.iter().position(|it| it.is("(")) else {
        return (&[], &[]);
    };
    let rest = &tokens[open + 1..];
    let length = rest
        .iter()
        .take_while(|it| it.depth > tokens[open].depth)
        .count();
    (&rest[..length], rest.get(length + 1..).unwrap_or_default())
}

/// The parts between the outermost commas.
pub(super) fn listed<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let depth = tokens.first().map_or(0, |it| it.depth);
    let parts = tokens.split(move |it| it.depth == depth && it.is(","));
    parts.filter(|part| !part.is_empty())
}

/// The parts of the dotted name that the tokens start with.
pub(super) fn dotted(tokens: &[Token]) -> Vec<String> {
    let dots = tokens.iter().skip(1).step_by(2);
    let parts = dots.take_while(|it| it.is(".")).count() + 1;
    let names = tokens.iter().step_by(2).take(parts);
    names.map(|it| it.text.clone()).collect()
}
