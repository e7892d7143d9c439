//! Whom a finding is about: one tool, several tools with one cause, or the whole agent.

use std::hash::Hash;

use itertools::Itertools;

use super::candidate::Candidate;
use super::select::Select;
use super::survey::Survey;

/// Tries each tool that has any of the signals.
pub fn for_each_tool(
    survey: &Survey<'_>,
    select: &Select,
    candidate: impl Fn(&str, &Select) -> Option<Candidate>,
) -> Vec<Candidate> {
    survey.tools_with(select).into_iter().filter_map(|tool| candidate(tool, &select.tool(Some(tool)))).collect()
}

/// Tries each tool, and makes one finding of those that have the same `cause`. A tool with none stays by itself.
pub fn for_each_cause<Cause: Eq + Hash>(
    survey: &Survey<'_>,
    select: &Select,
    cause: impl Fn(&Select) -> Option<Cause>,
    candidate: impl Fn(&Select) -> Option<Candidate>,
) -> Vec<Candidate> {
    let by_tool = for_each_tool(survey, select, |_, select| candidate(select));
    let groups = by_tool.into_iter().enumerate().into_group_map_by(|(place, one)| cause(&one.select).ok_or(*place));
    let groups = groups.into_values().sorted_by_key(|group| group[0].0).flat_map(|group| {
        let group = group.into_iter().map(|(_, one)| one).collect_vec();
        let tools = group.iter().flat_map(|one| &one.select.tools).map(String::as_str).collect_vec();
        let together = (tools.len() > 1).then(|| candidate(&select.tools(&tools))).flatten();
        together.map_or(group, |together| vec![together])
    });
    groups.collect()
}

/// For a defect that may lie in the agent's loop: where it shows on many tools alike, it is one finding with no tool.
pub fn for_tools_or_agent(
    survey: &Survey<'_>,
    select: &Select,
    candidate: impl Fn(Option<&str>, &Select) -> Option<Candidate>,
) -> Vec<Candidate> {
    let by_tool = for_each_tool(survey, select, |tool, select| candidate(Some(tool), select));
    let together: u64 = by_tool.iter().map(|candidate| candidate.count).sum();
    if by_tool.first().is_some_and(|most| most.count * 3 >= together * 2) {
        return by_tool;
    }
    candidate(None, select).map_or(by_tool, |candidate| vec![candidate])
}
