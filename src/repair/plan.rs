//! The steps of all tables, in the order of the script, without those that are known to fail.

use std::time::Duration;

use hashbrown::HashSet;
use tokio::time::{Instant, timeout_at};

use super::cycle::Cycle;
use super::needs::{Need, Tie};
use super::omissions::Omissions;
use super::order;
use super::step::{Act, Drift, Step};
use super::target::Target;
use crate::diff::Finding;
use crate::model::Result;

/// How long the target is asked what will stand in the way. The script finds that out anyway.
const FORESIGHT: Duration = Duration::from_secs(20);
const TESTS_PER_QUERY: usize = 50;
const LONGEST_TEST: usize = 16 << 10;

pub(super) struct Plan<'a> {
    /// With those that are left out.
    pub steps: Vec<Step<'a>>,
    pub parts: Vec<Part<'a>>,
}

pub(super) enum Part<'a> {
    Alone(usize),
    Together(Cycle<'a>),
}

impl Part<'_> {
    pub fn steps(&self) -> &[usize] {
        match self {
            Self::Alone(step) => std::slice::from_ref(step),
            Self::Together(cycle) => &cycle.steps,
        }
    }
}

/// A condition, and the step and need that it is about.
type Question = (usize, Option<usize>, String);

impl<'a> Plan<'a> {
    pub async fn new(
        tables: &'a [(Target<'a>, &'a [Finding])],
        omissions: &mut Omissions,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        // The tables in which an insert that is left out may be the replacement of a stale row.
        let mut unreplaced = HashSet::new();
        for (target, findings) in tables {
            let mut deleted = target.filter.deleted_rows(target, findings).await?;
            for finding in *findings {
                let drift = Drift::new(
                    target,
                    finding,
                    deleted.remove(&finding.key()).unwrap_or_default(),
                );
                for mismatch in &finding.mismatches {
                    match drift.step(mismatch, omissions) {
                        Ok(step) => steps.push(step),
                        Err(why) => {
                            if mismatch.rows.target.is_none() && target.may_rekey() {
                                unreplaced.insert(target.name);
                            }
                            omissions.leave(target.name, finding, &why.to_string());
                        }
                    }
                }
                tokio::task::consume_budget().await;
            }
        }
        steps.sort_by_key(|step| step.act);
        let (deadline, mut obstacles) = (Instant::now() + FORESIGHT, vec![None; steps.len()]);
        for (at, need, _) in denied(&steps, conditions_to_meet(&steps), deadline)
            .await
            .into_iter()
            .rev()
        {
            match need {
                Some(need) => _ = steps[at].needs.remove(need),
                None => {
                    obstacles[at] =
                        Some("the target's filter would hide the source's row".to_owned())
                }
            }
        }
        order::link(&mut steps);
        for (at, need, _) in denied(&steps, needs_to_foresee(&steps), deadline).await {
            let (step, tie) = (&steps[at], need.map(|it| steps[at].needs[it].tie));
            // A collation may join values that no link does.
            if matches!(tie, Some(Tie::Unique(_)))
                && step.act >= Act::Revive
                && step.target.may_rekey()
            {
                unreplaced.insert(step.target.name);
            }
            obstacles[at] = obstacles[at].take().or(tie.map(Tie::complaint));
        }
        let plan = Self {
            parts: arrange_without_loss(&steps, &mut obstacles, unreplaced),
            steps,
        };
        for (step, obstacle) in plan.steps.iter().zip(obstacles) {
            let omitted = Vec::from_iter(step.omitted().map(|it| it.name.as_str())).join(", ");
            match obstacle {
                Some(reason) => omissions.leave(step.target.name, step.finding, &reason),
                None if omitted.is_empty() => {}
                None => omissions.note(
                    step.target.name,
                    &format!("inserted rows get the default for what is not compared: {omitted}"),
                ),
            }
        }
        Ok(plan)
    }

    /// The steps that the script holds.
    pub fn kept(&self) -> impl Iterator<Item = &Step<'a>> {
        self.parts
            .iter()
            .flat_map(Part::steps)
            .map(|at| &self.steps[*at])
    }
}

/// A stale row stays while what may replace it is left out. That in turn may leave out inserts of other tables.
fn arrange_without_loss<'a>(
    steps: &[Step<'a>],
    obstacles: &mut [Option<String>],
    mut unreplaced: HashSet<&'a str>,
) -> Vec<Part<'a>> {
    let may_replace = |step: &Step| {
        let unique = step
            .needs
            .iter()
            .filter(|it| matches!(it.tie, Tie::Unique(_)));
        let mut givers = unique.flat_map(|it| &it.met_by);
        step.act >= Act::Revive
            && (step.target.layout.whole_row_key || givers.any(|at| steps[*at].act <= Act::Mark))
    };
    loop {
        for (step, obstacle) in steps.iter().zip(&mut *obstacles) {
            if step.act <= Act::Mark && unreplaced.contains(step.target.name) {
                obstacle.get_or_insert_with(|| "a row that may replace it is left out".to_owned());
            }
        }
        let (parts, known) = (arrange(steps, obstacles), unreplaced.len());
        let left = (steps.iter().zip(&*obstacles))
            .filter(|(step, obstacle)| obstacle.is_some() && may_replace(step));
        unreplaced.extend(left.map(|(step, _)| step.target.name));
        if unreplaced.len() == known {
            return parts;
        }
    }
}

/// A step that waits for one that is left out is left out too.
fn arrange<'a>(steps: &[Step<'a>], obstacles: &mut [Option<String>]) -> Vec<Part<'a>> {
    let waits =
        |step: &Step| Vec::from_iter(step.needs.iter().flat_map(|it| it.met_by.iter().copied()));
    let waits_for = Vec::from_iter(steps.iter().map(waits));
    let mut parts = Vec::new();
    for group in order::groups(&waits_for) {
        let is_left_out = |at: &usize| obstacles[*at].is_some();
        let is_blocked = group
            .iter()
            .any(|at| is_left_out(at) || waits_for[*at].iter().any(is_left_out));
        let part = match group[..] {
            _ if is_blocked => Err("it waits for a row that is left out".to_owned()),
            [only] if !waits_for[only].contains(&only) => Ok(Part::Alone(only)),
            _ => Cycle::new(&group, steps).map(Part::Together),
        };
        match part {
            Ok(part) => parts.push(part),
            Err(reason) => group
                .iter()
                .for_each(|at| _ = obstacles[*at].get_or_insert(reason.clone())),
        }
    }
    parts
}

/// Whether each new row passes the target's filter, and the conditions of its partial indexes.
fn conditions_to_meet(steps: &[Step]) -> impl Iterator<Item = Question> {
    steps.iter().enumerate().flat_map(|(at, step)| {
        let target = step.target;
        let read = || {
            Vec::from_iter(
                target
                    .filter
                    .columns
                    .iter()
                    .map(|at| target.table.columns[*at].name.clone()),
            )
        };
        let is_read = target.filter.columns.iter().any(|at| step.changes(*at));
        let filter = target
            .own_filter()
            .filter(|_| is_read && step.act >= Act::Update);
        let indexes = step
            .needs
            .iter()
            .enumerate()
            .filter_map(|(at, need)| match need.tie {
                Tie::Unique(key) => key
                    .condition
                    .as_ref()
                    .map(|it| (Some(at), &*it.sql, it.columns())),
                _ => None,
            });
        let conditions = filter
            .map(|sql| (None, sql, read()))
            .into_iter()
            .chain(indexes);
        conditions.filter_map(move |(need, sql, columns)| {
            let test = step
                .will_meet(sql, &columns)
                .filter(|_| may_send(step, &columns))?;
            Some((at, need, test))
        })
    })
}

/// Whether each need is met, once the steps that it waits for are done.
fn needs_to_foresee(steps: &[Step]) -> impl Iterator<Item = Question> {
    steps.iter().enumerate().flat_map(move |(at, step)| {
        let (target, key) = (step.target, step.target.reader.scan.key());
        let is_worth_asking = move |need: &Need| match need.tie {
            Tie::Parent(_) => need.met_by.is_empty(),
            // The comparison has just looked for this number.
            Tie::Unique(unique) if let ([only], None) = (key, target.own_filter()) => {
                only.column.kind.is_textual() || unique.columns != [only.column.name.as_str()]
            }
            _ => true,
        };
        let needs = step.needs.iter().enumerate();
        let needs =
            needs.filter(move |(_, it)| is_worth_asking(it) && may_send(step, &it.tie.columns()));
        needs.filter_map(move |(place, need)| {
            let others = Vec::from_iter(need.met_by.iter().map(|at| &steps[*at]));
            Some((at, Some(place), step.test(need.tie, &others)?))
        })
    })
}

/// A warehouse bills each query, and a masked value must stay out of a server's log.
fn may_send(step: &Step, columns: &[String]) -> bool {
    let target = step.target;
    let is_masked = target
        .layout
        .masked
        .iter()
        .any(|at| columns.contains(&target.column(*at).name) || !target.layout.unique.target);
    !is_masked && !target.reader.connector().is_warehouse()
}

/// The questions to which the database says no in time.
async fn denied(
    steps: &[Step<'_>],
    questions: impl Iterator<Item = Question>,
    deadline: Instant,
) -> Vec<Question> {
    let mut questions = questions.filter(|it| it.2.len() <= LONGEST_TEST).peekable();
    let mut denied = Vec::new();
    while let Some(target) = questions.peek().map(|it| steps[it.0].target) {
        let of_target = || questions.next_if(|it| std::ptr::eq(steps[it.0].target, target));
        let batch = Vec::from_iter(std::iter::from_fn(of_target).take(TESTS_PER_QUERY));
        let tests = Vec::from_iter(batch.iter().map(|it| it.2.clone()));
        let Ok(answers) = timeout_at(deadline, target.ask(&tests)).await else {
            break;
        };
        // The account may not read every table that the tests name.
        let answered = batch.into_iter().zip(answers.unwrap_or_default());
        denied.extend(answered.filter(|(_, is_true)| !is_true).map(|it| it.0));
    }
    denied
}
