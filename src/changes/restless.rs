//! Whether a user's SQL may give another answer although the row is the same.

/// These read the clock or another table without brackets after them, some as a string.
const RESTLESS: &str = "select table now today tomorrow yesterday current_date current_time current_timestamp localtime \
    localtimestamp utc_date utc_time utc_timestamp";
/// Operators, types, and functions of their arguments alone. Any other function may read anything.
const STEADY: &str = "and or not in any all some is like ilike between case when then else from as row array \
    cast convert char varchar decimal numeric binary timestamp datetime date time \
    coalesce nullif ifnull isnull if iif greatest least abs sign round trunc truncate floor ceil ceiling mod power \
    lower upper trim ltrim rtrim btrim lpad rpad left right substr substring substring_index split_part length char_length \
    concat concat_ws replace regexp_replace position instr starts_with md5 sha1 sha2 sha256 hex unhex encode decode \
    extract date_part date_trunc date_format strftime year month day to_char to_date to_timestamp from_unixtime unix_timestamp \
    json_extract json_unquote json_value json_object json_build_object jsonb_build_object to_json to_jsonb array_to_string";

/// The first word that is not known to be steady.
pub(super) fn restless_word(sql: &str) -> Option<String> {
    let sql = sql.to_lowercase().replace(['"', '`'], "");
    let is_among = |words: &str, word: &str| words.split(' ').any(|it| it == word);
    let parts_words = |c: char| !c.is_alphanumeric() && !"_.".contains(c);
    let bare = sql.split(parts_words).find(|it| is_among(RESTLESS, it));
    let called = sql.match_indices('(').find_map(|(at, _)| {
        let name = sql[..at].trim_end().rsplit(parts_words).next()?;
        let has_arguments = !sql[at + 1..].trim_start().starts_with(')');
        let is_steady = name.is_empty() || has_arguments && is_among(STEADY, name);
        (!is_steady).then_some(name)
    });
    bare.or(called).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sql_of_the_row_alone_is_steady() {
        for (sql, expected) in [
            ("not _deleted", None),
            ("(a + 1) * (b) > 0 AND LOWER (kind) IN ('a', 'b')", None),
            ("cast(at as timestamp(3)) is not null", None),
            ("at > 'Yesterday'::date", Some("yesterday")),
            ("at > unix_timestamp( )", Some("unix_timestamp")),
            ("id in (table allowed)", Some("table")),
            ("\"Is_Allowed\"(id)", Some("is_allowed")),
            ("mine.lower(id) = 1", Some("mine.lower")),
        ] {
            assert_eq!(restless_word(sql).as_deref(), expected, "{sql}");
        }
    }
}
