//! Which steps wait for which.

use std::mem::discriminant;

use hashbrown::HashMap;

use super::needs::Tie;
use super::step::Step;

/// Finds the steps that meet each need.
pub(super) fn link(steps: &mut [Step]) {
    let mut givers = HashMap::<_, Vec<(usize, u64)>>::new();
    for (at, step) in steps.iter().enumerate() {
        for gift in step.gifts() {
            if let Some(token) = gift.token {
                let alike = givers.entry((discriminant(&gift.tie), token.folded));
                alike.or_default().push((at, token.exact));
            }
        }
    }
    for (at, step) in steps.iter_mut().enumerate() {
        for need in &mut step.needs {
            let Some(token) = need.token else { continue };
            let mut alike = (givers
                .get(&(discriminant(&need.tie), token.folded))
                .cloned())
            .unwrap_or_default();
            alike.retain(|(giver, _)| *giver != at || !matches!(need.tie, Tie::Unique(_)));
            need.is_sure = alike.iter().any(|(_, exact)| *exact == token.exact);
            // One parent is enough, and one row holds a unique value. But every child must go.
            if need.is_sure && !matches!(need.tie, Tie::Children(_)) {
                alike.retain(|(_, exact)| *exact == token.exact);
            }
            need.met_by = alike.into_iter().map(|(giver, _)| giver).collect();
        }
    }
}

/// Groups the steps that wait for each other. Each group comes after those that it waits for.
///
/// This is the path-based search for strong components, with a stack of its own since a chain may be long.
pub(super) fn groups(waits_for: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const GROUPED: usize = usize::MAX;
    let (mut groups, mut open, mut starts) = (Vec::new(), Vec::new(), Vec::new());
    // Where each step stands in `open`.
    let mut places = vec![None; waits_for.len()];
    let everything = Vec::from_iter(0..waits_for.len());
    let mut path = vec![(None, everything.iter())];
    while let Some((step, rest)) = path.last_mut() {
        match rest.next().map(|next| (*next, places[*next])) {
            Some((next, None)) => {
                places[next] = Some(open.len());
                starts.push(open.len());
                open.push(next);
                path.push((Some(next), waits_for[next].iter()));
            }
            Some((_, Some(place))) => while starts.pop_if(|start| *start > place).is_some() {},
            None => {
                let place = step.and_then(|step: usize| places[step]);
                if let Some(start) = starts.pop_if(|start| Some(*start) == place) {
                    let mut group = open.split_off(start);
                    group.iter().for_each(|step| places[*step] = Some(GROUPED));
                    group.sort_unstable();
                    groups.push(group);
                }
                path.pop();
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::groups;

    #[test]
    fn a_cycle_is_one_group_and_comes_after_what_it_waits_for() {
        let waits_for = [vec![1], vec![2], vec![1, 3], vec![], vec![0, 4]];
        assert_eq!(groups(&waits_for), [&[3][..], &[1, 2], &[0], &[4]]);
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        let waits_for = Vec::from_iter(
            (1..=200_000).map(|next| Vec::from_iter((next < 200_000).then_some(next))),
        );
        assert!(
            groups(&waits_for)
                .concat()
                .into_iter()
                .eq((0..200_000).rev())
        );
    }
}
