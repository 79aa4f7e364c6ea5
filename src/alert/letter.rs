//! A receiver's queue as what is worth sending, and the record of what became of each message.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Alert;
use crate::store::Queued;

/// The latest of some messages that follow each other and say the same of one alert.
pub(super) struct Letter {
    pub ids: Vec<i64>,
    pub alert: Alert,
}

/// Oldest first. The letters of one alert must leave in that order, and others may pass them.
pub(super) struct Letters(pub VecDeque<Letter>);

impl Letters {
    pub fn new(queue: Vec<Queued<Alert>>) -> Self {
        let (mut letters, mut latest) = (VecDeque::<Letter>::new(), HashMap::new());
        for Queued { id, mut message } in queue {
            let earlier = latest
                .get(&message.identity())
                .map(|&at: &usize| &mut letters[at]);
            if let Some(earlier) = earlier.filter(|it| it.alert.status() == message.status()) {
                // To a receiver that has not heard the first, it is no update.
                message.update.take_if(|_| earlier.alert.update.is_none());
                earlier.ids.push(id);
                earlier.alert = message;
            } else {
                latest.insert(message.identity(), letters.len());
                letters.push_back(Letter {
                    ids: vec![id],
                    alert: message,
                });
            }
        }
        Self(letters)
    }

    /// The next letters that can share a request. Within one, the order of an alert and its resolution
    /// would be up to the receiver.
    pub fn take(&mut self, limit: usize) -> Vec<Letter> {
        let mut group: Vec<Letter> = Vec::new();
        while group.len() < limit
            && let Some(next) =
                (self.0).pop_front_if(|next| group.iter().all(|it| !it.is_about(&next.alert)))
        {
            group.push(next);
        }
        group
    }

    /// Gives up on a letter if its alert has ended in a way that `is_past`, or else returns it. A receiver that never
    /// heard of the alert is not sent its resolution either.
    pub fn give_up(
        &mut self,
        letter: Letter,
        is_past: impl Fn(&Alert) -> bool,
    ) -> Result<Vec<Letter>, Box<Letter>> {
        if letter.alert.resolution.is_some() {
            return match is_past(&letter.alert) {
                true => Ok(vec![letter]),
                false => Err(letter.into()),
            };
        }
        let end = self.0.iter().position(|next| next.is_about(&letter.alert));
        match end.filter(|&at| is_past(&self.0[at].alert)) {
            Some(_) if letter.alert.update.is_some() => Ok(vec![letter]),
            Some(at) => Ok([letter].into_iter().chain(self.0.remove(at)).collect()),
            None => Err(letter.into()),
        }
    }

    /// Lets a resolution give way to its alert, if that fires again, or else returns the letter. To the receiver the
    /// alert has then never ended, so it is owed the next resolution in any case.
    pub fn fold_into_next(&mut self, letter: Letter) -> Option<Letter> {
        let next = self.0.iter_mut().find(|next| next.is_about(&letter.alert));
        let Some(next) = next.filter(|_| letter.alert.resolution.is_some()) else {
            return Some(letter);
        };
        next.ids.extend(letter.ids);
        next.alert.update = Some("It had ended, and has begun again.".to_owned());
        None
    }
}

impl Letter {
    pub fn is_about(&self, alert: &Alert) -> bool {
        (&self.alert.name, &self.alert.subject) == (&alert.name, &alert.subject)
    }
}

/// One message to one receiver. It is stored, and its JSON form is part of the API.
#[derive(Serialize, Deserialize)]
pub(crate) struct Notification {
    pub receiver: String,
    pub alert: String,
    /// `firing` or `resolved`.
    pub status: String,
    pub summary: String,
    pub update: Option<String>,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Delivery {
    Waiting,
    Delivered,
    /// The receiver took only the minimal form.
    Shortened,
    Dropped,
}

impl Notification {
    pub fn new(alert: &Alert, receiver: &str, delivery: Delivery) -> Self {
        let summary = alert
            .resolution
            .as_ref()
            .map_or(&alert.summary, |it| &it.summary);
        Self {
            receiver: receiver.to_owned(),
            alert: alert.name.clone(),
            status: alert.status().to_owned(),
            summary: summary.clone(),
            update: alert.update.clone(),
            delivery,
        }
    }
}
