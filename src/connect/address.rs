//! Database URLs as people type them, with the password taken out first.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::engine::{Engine, UrlForm};
use crate::model::{Error, Result, unknown_parameter};
use crate::secret::{
    Scrubber, Secret, holds_secret_setting, is_secret_parameter, secrets_in, split_query,
};
use crate::wire::PostgresServer;

/// A URL, split so that `rest` holds no secret.
#[derive(Clone, Debug)]
pub(super) struct Address {
    pub engine: &'static Engine,
    pub scheme: String,
    /// All that follows `://`, without the password.
    pub rest: String,
    pub password: Option<Secret>,
    /// Also the secret ones.
    pub parameters: Vec<(String, Secret)>,
    /// The names of those that `rest` lacks, or has only in part.
    pub withheld: Vec<String>,
    /// What looks like a parameter may be the rest of a secret that holds a `?` or an `&`.
    may_have_split_a_secret: bool,
}

/// What a URL was given beyond what is shown of it.
#[derive(Debug, PartialEq)]
pub(crate) struct Secrets {
    /// Also a store's secret key, which a password stands for.
    pub has_password: bool,
    /// Each other secret parameter: its name, and what joins it to the text before.
    pub parameters: Vec<(char, String)>,
    /// The URL without any of them.
    pub url: String,
}

impl Address {
    /// No error quotes the URL: in a malformed one, any part may be the password.
    pub(super) fn parse(url: &str) -> Result<Self> {
        let is_scheme = |scheme: &str| {
            scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '+')
        };
        let Some((scheme, rest)) = url
            .trim()
            .split_once("://")
            .filter(|(scheme, _)| is_scheme(scheme))
        else {
            return Err(Error::invalid(
                "a database URL starts with its engine, as in postgres://user@host/database or sqlite://file.db",
            ));
        };
        let scheme = scheme.to_ascii_lowercase();
        let mut address = Self {
            engine: Engine::of_scheme(&scheme)?,
            scheme,
            rest: String::new(),
            password: None,
            parameters: Vec::new(),
            withheld: Vec::new(),
            may_have_split_a_secret: rest.split_once('?').is_none_or(|(_, query)| {
                query.contains('@') || holds_secret_setting(&format!("?{query}"))
            }),
        };
        match address.engine.url_form {
            UrlForm::BarePath => address.rest = rest.to_owned(),
            UrlForm::Path | UrlForm::Bucket => address.read_path(rest)?,
            UrlForm::Server => address.read_server(rest)?,
            UrlForm::Own { read, .. } => read(&mut address, rest)?,
        }
        Ok(address)
    }

    fn is_bucket(&self) -> bool {
        matches!(self.engine.url_form, UrlForm::Bucket)
    }

    /// What comes before the first parameter, and before each other one.
    fn signs(&self) -> [char; 2] {
        match self.engine.url_form {
            UrlForm::Own { signs, .. } => signs,
            _ => ['?', '&'],
        }
    }

    fn read_path(&mut self, text: &str) -> Result<()> {
        let (path, query) = split_query(text, false);
        let bucket = path.split('/').next().filter(|_| self.is_bucket());
        if bucket.is_some_and(|bucket| bucket.contains(':')) {
            return Err(Error::invalid(format!(
                "the URL must be {}://BUCKET/PATH; a server goes in ?endpoint=, and credentials in parameters or the environment",
                self.scheme
            )));
        }
        self.take(path, query)
    }

    fn read_server(&mut self, text: &str) -> Result<()> {
        let (front, query) = split_query(text, true);
        // A password may hold any of @ : / # ? unescaped, so the account ends at the last @.
        let (account, place) = front.rsplit_once('@').unwrap_or(("", front));
        let place = place.trim_end_matches('?');
        // The parameters would be dropped as a fragment, with any demand for TLS among them.
        if place.contains('#') && !query.is_empty() {
            return Err(Error::invalid("write a # in a database URL as %23"));
        }
        if holds_secret_setting(place) {
            return Err(Error::invalid(
                "a URL's parameters start with ? and are joined by &, as in /database?user=NAME&password=SECRET",
            ));
        }
        let (user, password) = account
            .split_once(':')
            .map_or((account, None), |(user, password)| (user, Some(password)));
        self.password = password.map(decode);
        match user {
            "" => self.take(place, query),
            _ => self.take(&format!("{}@{place}", encode_user(user)), query),
        }
    }

    /// Takes a place that holds no secret, and its parameters as they were typed.
    pub(super) fn take(&mut self, place: &str, query: &str) -> Result<()> {
        let [mut separator, between] = self.signs();
        self.rest = place.to_owned();
        for parameter in query
            .split(between)
            .filter(|parameter| !parameter.is_empty())
        {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let name = &*percent_decode_str(name).decode_utf8_lossy();
            if name.eq_ignore_ascii_case("password") && parameter.contains('=') {
                self.password = Some(decode(value));
                continue;
            }
            let value = decode(value);
            let has_account =
                Url::parse(value.expose()).is_ok_and(|inner| inner.password().is_some());
            self.parameters.push((name.to_owned(), value));
            // MySQL's `ssl-key` only names a file.
            let is_path = name == "ssl-key" && matches!(self.engine.url_form, UrlForm::Server);
            if has_account || is_secret_parameter(name) && !is_path {
                self.withheld.push(name.to_owned());
                continue;
            }
            if holds_secret_setting(parameter) {
                return Err(Error::invalid(format!(
                    "the parameters of this URL are joined by {between}, and a secret follows another sign"
                )));
            }
            self.rest.push(std::mem::replace(&mut separator, between));
            self.rest.push_str(parameter);
        }
        Ok(())
    }

    /// The URL of a server, whose parameters must all be among `known`: one that was ignored
    /// might have been the one that demands TLS.
    pub(super) fn server_url(&self, known: &[&str]) -> Result<Url> {
        let url = Url::parse(&self.redacted().replacen("@/", "@localhost/", 1));
        let url = url.map_err(|error| {
            Error::invalid(format!("the {} URL is malformed: {error}", self.scheme))
        })?;
        self.check_parameters(known)?;
        Ok(url)
    }

    /// Refuses any of [`Address::parameters`] that is not among `known`.
    pub(super) fn check_parameters(&self, known: &[&str]) -> Result<()> {
        let mut names = self.parameters.iter().map(|(name, _)| name.as_str());
        let Some(name) = names.find(|name| !known.contains(name)) else {
            return Ok(());
        };
        let is_word = name
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "_-.".contains(c));
        let error = unknown_parameter(&format!("the {} URL", self.scheme), name, known);
        Err(match is_word && !self.may_have_split_a_secret {
            true => {
                error.reworded(|it| it.replacen("parameter;", &format!("parameter, {name};"), 1))
            }
            false => error,
        })
    }

    /// The PostgreSQL server that this names. Paths start at `folder`.
    pub(super) fn postgres(&self, folder: &Path) -> Result<PostgresServer> {
        self.check_parameters(&PostgresServer::parameters())?;
        let password = self.password.iter().map(|it| ("password", it.expose()));
        PostgresServer::new(self.place(), self.pairs().chain(password), folder)
            .map_err(Error::invalid)
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.parameters.iter()).map(|(name, value)| (name.as_str(), value.expose()))
    }

    /// [`Address::rest`] as its place and its parameters.
    fn split(&self) -> (&str, &str) {
        match self.engine.url_form {
            UrlForm::Own { signs, .. } => {
                self.rest.split_once(signs[0]).unwrap_or((&self.rest, ""))
            }
            _ => split_query(&self.rest, false),
        }
    }

    /// What comes before the parameters.
    pub(super) fn place(&self) -> &str {
        self.split().0
    }

    /// How many names follow the host.
    pub(super) fn path_depth(&self) -> usize {
        let names = self.place().split('/').skip(1);
        names.filter(|name| !name.is_empty()).count()
    }

    /// The last value of one of [`Address::parameters`].
    pub(super) fn parameter(&self, name: &str) -> Option<&Secret> {
        let found = self.parameters.iter().rfind(|(known, _)| known == name);
        found.map(|(_, value)| value)
    }

    /// Has a scrubber hide this password and the secrets among the parameters. A file's path is none.
    pub(super) fn teach(&self, scrubber: &Scrubber, password: Option<&Secret>) {
        let parameters = self
            .parameters
            .iter()
            .filter(|(name, _)| !name.ends_with("_file"));
        let secrets = parameters.flat_map(|(name, value)| secrets_in(name, value.expose()));
        (secrets.chain(password.map(Secret::expose))).for_each(|secret| scrubber.add(secret));
    }

    /// Two URLs of a warehouse can differ only in a secret, and yet name other accounts or databases.
    pub(super) fn has_secrets_of(&self, other: &Self) -> bool {
        (&self.parameters, &self.password) == (&other.parameters, &other.password)
    }

    pub(super) fn secrets(&self) -> Secrets {
        let ([mut joiner, between], (place, query)) = (self.signs(), self.split());
        let mut secrets = Secrets {
            has_password: self.password.is_some(),
            parameters: Vec::new(),
            url: format!("{}://{place}", self.scheme),
        };
        for parameter in query
            .split(between)
            .filter(|parameter| !parameter.is_empty())
        {
            if !self
                .withheld
                .iter()
                .any(|name| parameter.split('=').next() == Some(name.as_str()))
            {
                secrets.url.push(std::mem::replace(&mut joiner, between));
                secrets.url.push_str(parameter);
            }
        }
        for name in &self.withheld {
            if self.is_bucket() && ["secret_access_key", "account_key"].contains(&name.as_str()) {
                secrets.has_password = true;
            } else if secrets.parameters.iter().all(|(_, known)| known != name) {
                let joiner = std::mem::replace(&mut joiner, between);
                secrets.parameters.push((joiner, name.clone()));
            }
        }
        secrets
    }

    /// The account, server and parameters, if the path only says where short names are looked for.
    pub(super) fn without_catalog(&self) -> Option<(&str, &str)> {
        let (place, parameters) = self.rest.split_once('?').unwrap_or((&self.rest, ""));
        let server = place
            .split('/')
            .next()
            .filter(|_| self.engine.joins_across_paths)?;
        Some((server, parameters))
    }

    pub(super) fn redacted(&self) -> String {
        format!("{}://{}", self.scheme, self.rest)
    }
}

/// The server at a `postgres://` URL, for code that needs no [`super::Database`].
pub(crate) fn postgres_server(url: &str, folder: &Path) -> Result<PostgresServer> {
    Address::parse(url)?.postgres(folder)
}

pub(super) fn decode(raw: &str) -> Secret {
    percent_decode_str(raw)
        .decode_utf8()
        .map_or_else(|_| raw.into(), |text| text.as_ref().into())
}

fn encode_user(user: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC
        .remove(b'%')
        .remove(b'_')
        .remove(b'-')
        .remove(b'.');
    utf8_percent_encode(user, RESERVED).to_string()
}

#[cfg(all(test, feature = "lake", feature = "warehouses"))]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_taken_out_whatever_it_holds() {
        for (typed, meant) in [
            ("p@:/#$?x", "p@:/#$?x"),
            ("a%40b", "a@b"),
            ("100%", "100%"),
            ("12?a=b", "12?a=b"),
        ] {
            let address = Address::parse(&format!(
                "postgres://me:{typed}@db:5432/shop?sslmode=require"
            ))
            .unwrap();
            assert_eq!(
                address.redacted(),
                "postgres://me@db:5432/shop?sslmode=require"
            );
            assert_eq!(address.password.unwrap().expose(), meant);
        }
    }

    #[test]
    fn a_password_parameter_is_taken_out_too() {
        let address = Address::parse("postgres://db/shop?port=1&pass%77ord=a@b&user=me").unwrap();
        assert_eq!(address.redacted(), "postgres://db/shop?port=1&user=me");
        assert_eq!(address.password.unwrap().expose(), "a@b");
    }

    #[test]
    fn a_lake_or_warehouse_keeps_its_secrets_out_of_the_url_and_its_paths_as_they_are() {
        for (typed, shown) in [
            ("file:///a b/c:d@e?null=@", "file:///a b/c:d@e?null=@"),
            ("s3://b/k?session_token=a@b&region=x", "s3://b/k?region=x"),
            ("az://c/k?sas_token=sv=1&sig=hunter2", "az://c/k"),
            ("iceberg+http://h/x?token=a@b", "iceberg+http://h/x"),
            ("iceberg+http://h?s3.session-token=a", "iceberg+http://h"),
            ("sc://h/;x-auth=a;x-signature=b;x-id=1", "sc://h/;x-id=1"),
            ("duckdb:///a b/c:d@e.db", "duckdb:///a b/c:d@e.db"),
            ("trino://me@h/c?token=a@b&a=b", "trino://me@h/c?a=b"),
            ("sc://h:1/;token=a?b&c;a=b", "sc://h:1/;a=b"),
        ] {
            assert_eq!(Address::parse(typed).unwrap().redacted(), shown);
        }
    }

    #[test]
    fn the_secrets_of_a_url_are_named_and_the_rest_of_it_is_kept() {
        for (typed, has_password, rest) in [
            (
                "postgres://me@db/shop?a=b",
                false,
                "postgres://me@db/shop?a=b",
            ),
            ("postgres://me:x?a=y@db/shop", true, "postgres://me@db/shop"),
            ("az://c?a=b&sas_token=x", false, "az://c?a=b&sas_token=*"),
            (
                "s3://b?secret_access_key=x&session_token=y",
                true,
                "s3://b?session_token=*",
            ),
            (
                "iceberg+http://h?s3.secret-access-key=x",
                false,
                "iceberg+http://h?s3.secret-access-key=*",
            ),
            (
                "trino://me:x@h/c?token=y&a=b&jwt=z",
                true,
                "trino://me@h/c?a=b&token=*&jwt=*",
            ),
            (
                "sc://h:1/;token=a?b&c;user_id=me",
                false,
                "sc://h:1/;user_id=me;token=*",
            ),
            (
                "adbc://d?uri=pg://me:x@db/shop&a.b=c",
                false,
                "adbc://d?a.b=c&uri=*",
            ),
        ] {
            let secrets = Address::parse(typed).unwrap().secrets();
            let blanks = secrets
                .parameters
                .iter()
                .map(|(joiner, name)| format!("{joiner}{name}=*"));
            assert_eq!(secrets.url + &String::from_iter(blanks), rest);
            assert_eq!(secrets.has_password, has_password, "{typed}");
        }
    }

    #[test]
    fn two_databases_are_told_apart_by_an_option_that_is_not_shown() {
        let open = |host| {
            crate::connect::Database::new(&format!("adbc://d?uri=host={host} password=x")).unwrap()
        };
        assert_eq!(open("a").redacted_url(), open("b").redacted_url());
        assert!(open("a").is_same_as(&open("a")));
        assert!(!open("a").is_same_as(&open("b")));
    }

    #[test]
    fn a_secret_after_the_wrong_sign_is_not_kept_as_part_of_another_parameter() {
        for url in [
            "sc://h:1/?user_id=me&token=hunter2",
            "postgres://db/shop?user=me;password=hunter2",
            "trino://me@h/c?source=a?token=hunter2",
            "s3://b/k?region=x,secret_access_key=hunter2",
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(error.contains("are joined by") && !error.contains("hunter2"));
        }
    }

    #[test]
    fn a_database_keeps_the_identity_that_its_ledgers_were_stored_under() {
        for (url, identity) in [
            ("postgres://me:x@db:5/shop?sslmode=require", "db:5/shop"),
            ("postgres://?sslmode=require&service=a", "service=a"),
            ("sqlite:///var/shop.db", "/var/shop.db"),
            ("s3://lake/raw?region=x", "lake/raw"),
            ("trino://me@h/c/s", "h/c/s"),
            (
                "adbc://d?uri=pg://me:x@db/shop&a=b",
                "adbc://d?uri=pg://db/shop&a=b",
            ),
        ] {
            assert_eq!(
                crate::connect::Database::new(url).unwrap().identity(),
                identity
            );
        }
    }

    #[test]
    fn errors_do_not_quote_the_url() {
        for url in [
            "me:hunter2@db/shop",
            "postgres://me:hunter2",
            "s3://key:hunter2/x@bucket/path",
            "postgres://db/shop?hunter2=1",
            "postgres://db/shop&password=hunter2",
            "postgres://me:a@b/#?x=hunter2@db/shop",
            "mysql://db/shop;user=me;password=hunter2",
        ] {
            let error = Address::parse(url)
                .and_then(|address| address.server_url(&["sslmode"]))
                .unwrap_err();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
