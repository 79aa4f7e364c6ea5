//! Slack's incoming webhooks.

use std::time::Duration;

use serde_json::{Value, json};

use super::Alert;
use crate::text::shorten;

/// An outage breaches many pairs at once, and Slack takes only one message a second.
pub(super) const ALERTS_PER_MESSAGE: usize = 10;
pub(super) const PAUSE: Duration = Duration::from_secs(1);
const SECTION_LIMIT: usize = 3_000;
const LINE_LIMIT: usize = 600;
const LINK_LIMIT: usize = 1_500;

pub(super) fn body(alerts: &[Alert]) -> Value {
    let headlines: Vec<String> = alerts.iter().map(headline).collect();
    let mut blocks = Vec::new();
    for (alert, headline) in alerts.iter().zip(&headlines) {
        let icon = alert
            .resolution
            .as_ref()
            .map_or("rotating_light", |_| "white_check_mark");
        let link = escape(&alert.url, LINK_LIMIT);
        blocks.push(section(format!(
            ":{icon}: {headline}\n<{link}|Open its page>"
        )));
        if alert.resolution.is_some() || alert.description.is_empty() {
            continue;
        }
        // Keys and column names are the user's data. In a code block, their `*` and `_` are not formatting.
        let facts = escape(&alert.description, SECTION_LIMIT - LINE_LIMIT - 20);
        blocks.push(section(format!(
            "```{facts}\n\n{}```",
            escape(&alert.command, LINE_LIMIT)
        )));
    }
    json!({"text": headlines.join("\n"), "blocks": blocks})
}

fn headline(alert: &Alert) -> String {
    let summary = escape(&alert.summary, LINE_LIMIT);
    match (&alert.resolution, &alert.update) {
        (Some(resolution), _) => format!("*Resolved:* {}", escape(&resolution.summary, LINE_LIMIT)),
        (None, Some(update)) => {
            format!("*Still firing:* {summary}\n{}", escape(update, LINE_LIMIT))
        }
        (None, None) => format!("*Firing:* {summary}"),
    }
}

/// `verbatim` keeps Slack from turning a bare `@here` or address into a mention or a link.
fn section(text: String) -> Value {
    json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
}

/// Text that can neither mention, link nor close a code block, in at most `limit` bytes.
fn escape(text: &str, limit: usize) -> String {
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('`', "ˋ");
    let mut short = shorten(&escaped, limit);
    if let Some(cut_entity) = short
        .rfind('&')
        .filter(|&start| !short[start..].contains(';'))
    {
        short.replace_range(cut_entity.., "…");
    }
    if short.len() > limit {
        shorten(&short, limit)
    } else {
        short
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_cannot_become_a_mention_or_leave_its_code_block() {
        let message = body(&[Alert::example("<!channel> ``` & <http://x|y>")]);
        let facts = message["blocks"][1]["text"]["text"].as_str().unwrap();
        assert!(
            facts.starts_with("```&lt;!channel&gt; ˋˋˋ &amp; &lt;http://x|y&gt;\n"),
            "{facts}"
        );
        assert_eq!(message.to_string().matches('<').count(), 1, "only the link");
    }

    #[test]
    fn escaping_never_pushes_a_section_over_the_limit_or_cuts_an_entity() {
        for padding in 0..6 {
            let message = body(&[Alert::example(&format!(
                "{}{}",
                "x".repeat(padding),
                "&é".repeat(4_000)
            ))]);
            for block in message["blocks"].as_array().unwrap() {
                let text = block["text"]["text"].as_str().unwrap();
                assert!(text.len() <= SECTION_LIMIT);
                assert_eq!(text.matches('&').count(), text.matches("&amp;").count());
            }
        }
    }
}
