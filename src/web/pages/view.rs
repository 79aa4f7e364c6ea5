//! What a page's address asks for. Its links and forms keep all of that which they do not change.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};
use url::form_urlencoded::{Serializer, parse};

use super::parts::Tone;
use super::root_of;
use crate::text::line;
use crate::web::forms::seal;
use crate::web::problem::Problem;

/// These tell of one form that was sent, so no link passes them on. See [`crate::web::forms`].
const PASSING: [&str; 4] = ["done", "refused", "seal", "draft"];

pub(in crate::web) struct View {
    /// The way back to `/`.
    pub root: String,
    /// The way from there to this page.
    path: String,
    parameters: Vec<(String, String)>,
}

impl<S: Sync> FromRequestParts<S> for View {
    type Rejection = Infallible;

    async fn from_request_parts(Parts { uri, .. }: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let parameters = parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
        Ok(Self {
            root: root_of(uri),
            path: uri.path().trim_start_matches('/').to_owned(),
            parameters: parameters
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        })
    }
}

/// A query string, without the empty values.
pub(super) fn query<'a>(parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    Serializer::new(String::new()).extend_pairs(given).finish()
}

pub(super) fn with_query(path: &str, query: &str) -> String {
    if query.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{query}")
    }
}

impl View {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let found = self.parameters.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    /// A parameter that names one of some choices.
    pub(super) fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let choice = self
            .get(name)
            .map(|text| T::deserialize(StrDeserializer::<Error>::new(text)));
        choice
            .transpose()
            .map_err(|error| Problem::bad_request(format!("{name}: {error}")))
    }

    fn lasting(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self
            .parameters
            .iter()
            .map(|(name, value)| (&**name, &**value));
        all.filter(|(name, _)| !PASSING.contains(name))
    }

    /// This view's query with these changes. An empty value removes its parameter.
    pub(super) fn query(&self, changes: &[(&str, &str)]) -> String {
        let kept = self
            .lasting()
            .filter(|(name, _)| changes.iter().all(|it| it.0 != *name));
        query(kept.chain(changes.iter().copied()))
    }

    /// This view with these changes, scrolled to a section.
    pub(super) fn link(&self, section: &str, changes: &[(&str, &str)]) -> String {
        let hash = if section.is_empty() { "" } else { "#" };
        format!("?{}{hash}{section}", self.query(changes))
    }

    /// The newest and the next page of a list whose cursor has the name of its section.
    pub(super) fn pages(
        &self,
        section: &str,
        next: Option<String>,
    ) -> [(&'static str, Option<String>); 2] {
        let link = |cursor: &str| self.link(section, &[(section, cursor)]);
        [
            ("Newest", self.get(section).map(|_| link(""))),
            ("Older", next.as_deref().map(link)),
        ]
    }

    /// A link to another page, from which the way back still has the overview's filter and page.
    pub(super) fn away(&self, page: &str) -> String {
        let own = self.path.is_empty().then(|| self.query(&[]));
        let from = own.as_deref().or(self.get("from")).unwrap_or_default();
        with_query(&format!("{}{page}", self.root), &query([("from", from)]))
    }

    pub(super) fn overview(&self) -> String {
        with_query(&self.root, self.get("from").unwrap_or_default())
    }

    /// A box that sets one parameter as one types, and starts its list over.
    pub(super) fn search(&self, [name, cursor]: [&str; 2], label: &str) -> Markup {
        html! {
            form #search role="search" {
                input type="search" name=(name) value=[self.get(name)] aria-label=(label) placeholder=(label) autocomplete="off";
                @for (name, value) in self.lasting().filter(|it| ![name, cursor].contains(&it.0)) { (hidden(name, value)) }
            }
        }
    }

    /// What came of the form that was just sent.
    pub(super) fn outcome(&self) -> Markup {
        let said = [
            ("done", Tone::Good, "Done"),
            ("refused", Tone::Bad, "That was refused"),
        ];
        html! {
            @for (name, tone, title) in said {
                @if let Some(message) = self.get(name).filter(|it| self.get("seal") == Some(&seal(it))) {
                    div #outcome .notice.with-action.(tone) role="alert" {
                        div { strong { (title) } p.sentence { (line(message)) "." } }
                        a.button href=(self.link("", &[])) { "Dismiss" }
                    }
                }
            }
        }
    }

    /// What was typed into a form that was refused, or whose session ended.
    pub(super) fn draft<'a>(&self, form: &'a str) -> Form<'a> {
        let drafts = self.parameters.iter().filter(|(name, _)| name == "draft");
        let mut drafts =
            drafts.map(|(_, text)| Vec::from_iter(parse(text.as_bytes()).into_owned()));
        let typed = drafts.find(|fields| {
            fields
                .iter()
                .any(|(name, value)| name == "form" && value == form)
        });
        Form {
            id: form,
            typed: typed.unwrap_or_default(),
            api: format!("{}api/v1/", self.root),
            back: with_query(&self.path, &self.query(&[])),
        }
    }

    /// A form that is only a button.
    pub(super) fn button(&self, route: &str, label: Markup) -> Markup {
        let form = self.draft("");
        html! { form method="post" action=(form.action(route)) data-key=(route) { (hidden("back", &form.back)) (label) } }
    }
}

pub(super) struct Form<'a> {
    pub id: &'a str,
    typed: Vec<(String, String)>,
    api: String,
    back: String,
}

impl Form<'_> {
    pub fn is_typed(&self) -> bool {
        !self.typed.is_empty()
    }

    pub fn has(&self, field: &str, wanted: &str) -> bool {
        self.typed
            .iter()
            .any(|(name, value)| name == field && value == wanted)
    }

    pub fn action(&self, route: &str) -> String {
        format!("{}{route}", self.api)
    }

    pub fn input(&self, name: &str, label: &str, example: &str) -> Markup {
        let typed = self
            .typed
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, value)| value);
        html! {
            label.field.(name) { span { (label) } input name=(name) value=[typed] placeholder=(example) maxlength="250" required; }
        }
    }

    pub fn who_and_why(&self) -> Markup {
        html! { (self.input("by", "Your name", "")) (self.input("reason", "Why", "")) }
    }

    pub fn render(&self, route: &str, body: Markup) -> Markup {
        html! {
            form.decision id=(self.id) method="post" action=(self.action(route)) data-typed[self.is_typed()] {
                (hidden("form", self.id)) (hidden("back", &self.back)) (body)
            }
        }
    }
}

pub(super) fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}
