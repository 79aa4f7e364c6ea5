//! A result in the format `JSONCompact`, read as it arrives.
//!
//! The status is sent before the query has ended, and a proxy may pass on a broken body as a whole
//! one. This format ends with the number of its rows, so a short result always shows.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::errors;
use crate::connect::sql::{TextRow, Texts, unreadable};
use crate::model::{Error, ErrorKind, Result};

/// How much is read of what is no row.
pub(super) const LONGEST_REMAINDER: usize = 1 << 20;
/// The largest row that is compared, in hexadecimal.
const LONGEST_LINE: usize = (1 << 30) + LONGEST_REMAINDER;

#[derive(Default)]
pub(super) struct Answer {
    part: Part,
    /// The line that has not ended yet.
    line: Vec<u8>,
    /// What came before the rows, and later what came after them.
    remainder: Vec<u8>,
    rows: u64,
}

#[derive(Default, PartialEq)]
enum Part {
    #[default]
    Head,
    Rows,
    Tail,
}

#[derive(Deserialize)]
struct Tail {
    rows: u64,
    exception: Option<String>,
}

impl Answer {
    /// The rows that these bytes complete; `None` if reading on is of no use.
    pub(super) fn take(&mut self, bytes: &[u8]) -> Option<Texts> {
        let mut rows = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                rows.extend(self.end_line());
                self.line.clear();
            }
        }
        self.rows += rows.len() as u64;
        let longest = match self.part {
            Part::Rows => LONGEST_LINE,
            _ => LONGEST_REMAINDER,
        };
        (self.remainder.len() + self.line.len() <= longest).then_some(rows)
    }

    fn end_line(&mut self) -> Option<TextRow> {
        match (&self.part, self.line.trim_ascii()) {
            (Part::Head, b"[") if self.remainder.trim_ascii_end().ends_with(b"\"data\":") => {
                self.remainder.clear();
                self.part = Part::Rows;
            }
            (Part::Rows, b"") => {}
            (Part::Rows, line) => match row(line.strip_suffix(b",").unwrap_or(line)) {
                Some(row) => return Some(row),
                None => {
                    self.remainder.extend(&self.line);
                    self.part = Part::Tail;
                }
            },
            _ => self.remainder.extend(&self.line),
        }
        None
    }

    /// Whether the rows were all of the result. `fault` is why the connection ended early.
    pub(super) fn end(&mut self, fault: Option<String>) -> Result<()> {
        self.remainder.append(&mut self.line);
        let remainder = String::from_utf8_lossy(&self.remainder);
        let document = format!("{{\"data\": [{remainder}");
        match serde_json::from_str::<Tail>(&document) {
            Ok(Tail {
                exception: Some(message),
                ..
            }) => Err(errors::of_message(&message)),
            Ok(tail) if self.part == Part::Tail && tail.rows == self.rows => Ok(()),
            _ if let Some(error) = errors::exception_in(&remainder) => Err(error),
            Err(error) if error.is_eof() || fault.is_some() || self.is_cut_in_head() => {
                let why = fault.map_or(String::new(), |fault| format!(": {fault}"));
                let message = format!("the server's answer ended early{why}");
                Err(Error::new(ErrorKind::Connection, message))
            }
            _ => Err(unreadable("a whole result of ClickHouse")),
        }
    }

    fn is_cut_in_head(&self) -> bool {
        self.part == Part::Head
            && serde_json::from_slice::<&RawValue>(&self.remainder).is_err_and(|it| it.is_eof())
    }
}

/// Numbers keep their digits, and booleans become `0` and `1`.
fn row(line: &[u8]) -> Option<TextRow> {
    let cells: Vec<&RawValue> = serde_json::from_slice(line).ok()?;
    let cells = cells.into_iter().map(|cell| match cell.get() {
        "null" => Some(None),
        "true" => Some(Some("1".to_owned())),
        "false" => Some(Some("0".to_owned())),
        text if text.starts_with('"') => serde_json::from_str(text).ok(),
        number => Some(Some(number.to_owned())),
    });
    cells.collect::<Option<_>>().map(TextRow)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: &str = "{\n\t\"meta\":\n\t[\n\t\t{\n\t\t\t\"name\": \"data\"\n\t\t}\n\t],\n\n\t\"data\":\n\t[\n\
        \t\t[18446744073709551615, \"é\\n\", null],\n\t\t[2, \"Code: 1. DB::Exception: a row\", true]\n\t],\n\n\t\"rows\": 2\n}";

    fn read(body: &[u8], chunk: usize) -> Result<Texts> {
        let mut answer = Answer::default();
        let chunks = body.chunks(chunk).map_while(|bytes| answer.take(bytes));
        let rows = chunks.flatten().collect();
        answer.end(None).map(|()| rows)
    }

    #[test]
    fn rows_are_the_same_however_the_bytes_arrive() {
        for chunk in 1..WHOLE.len() {
            let rows = read(WHOLE.as_bytes(), chunk).unwrap();
            let cells = rows.iter().flat_map(|row| (0..3).map(|at| row.get(at)));
            let expected = [
                Some("18446744073709551615"),
                Some("é\n"),
                None,
                Some("2"),
                Some("Code: 1. DB::Exception: a row"),
                Some("1"),
            ];
            assert!(cells.eq(expected));
        }
    }

    #[test]
    fn an_answer_that_is_cut_at_any_byte_is_an_error() {
        for end in 0..WHOLE.len() {
            assert!(read(&WHOLE.as_bytes()[..end], 7).is_err(), "{end}");
        }
    }

    #[test]
    fn an_answer_that_lacks_a_row_is_an_error() {
        let miscounted = WHOLE.replace("\"rows\": 2", "\"rows\": 3");
        assert!(read(miscounted.as_bytes(), 7).is_err());
    }

    #[test]
    fn no_input_makes_the_reader_panic() {
        crate::properties::check_texts(&[WHOLE], |text| drop(read(text.as_bytes(), 16)));
    }
}
