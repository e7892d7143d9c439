use super::prelude::*;
use crate::advice::duplicates::{LIKENESS, duplicates};
use crate::advice::select::position_sql;
use crate::sql::quote;
use callgauge_derive::signals::distinguish_tools::*;
use callgauge_derive::signals::path::PATH;

const CONFUSIONS: Threshold = Threshold::share(0.04);
const INVENTIONS: Threshold = Threshold::share(0.04);
const LARGE_CATALOGUE: usize = 25;
const MOSTLY_UNUSED: f64 = 0.75;
/// Fewer calls than this for each tool offered could not have reached them all.
const CALLS_PER_TOOL: u64 = 2;
const STANDING: Threshold = Threshold::runs(5);

pub static PATTERN: Pattern = Pattern {
    id: "distinguish-tools",
    problem: Some(Problem::WrongTool),
    safety: false,
    finds: "Confusion pairs, invented tool names, near-identical definitions, and a catalogue that is mostly unused.",
    matters: "A model picks a tool by its name and description alone, and every further tool makes that harder.",
    silent_on: "Rare, scattered wrong choices, a small catalogue, and flaws of the definitions alone while another finding is open.",
    change: "Rename, say in each description when to use the other, and offer fewer tools.",
    metric: "Selection accuracy",
    signals: &[CONFUSED, FIRST_FAILURE, PATH],
    thresholds: || {
        format!(
            "One tool takes another's place in {CONFUSIONS} of the runs that should call the other; or {INVENTIONS} of \
             runs call a tool that does not exist; or two tools that are both called share {} of their \
             descriptions' words, boilerplate aside, or a name and parameters; or {} of {LARGE_CATALOGUE} or more tools are never called, \
             after {CALLS_PER_TOOL} calls for each tool offered.",
            percent(LIKENESS),
            percent(MOSTLY_UNUSED)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let confused = confusions(survey);
    let alike = look_alikes(survey, &confused);
    [confused, inventions(survey), alike, Vec::from_iter(unused(survey))].concat()
}

fn confusions(survey: &Survey<'_>) -> Vec<Candidate> {
    let (mut paired, mix_ups) = (Vec::new(), survey.count(&Select::of(CONFUSED)));
    let candidates = for_each_tool(survey, &Select::of(CONFUSED), |wrong, confused| {
        let missed = *survey.details(confused).first()?;
        let pair = confused.details(&[missed]);
        let called = survey
            .paths
            .iter()
            .filter(|tally| callgauge_derive::signals::path::steps(&tally.path).any(|step| step.tool == missed));
        let (count, called) = (survey.count(&pair), called.map(|tally| tally.runs).sum::<u64>());
        let change = format!(
            "Name {wrong} and {missed} for what sets them apart, and open each description with when to use the \
             other. If the choice can be made in code, offer only the one that applies."
        );
        let candidate = Candidate::new(survey, &pair, survey.all_runs(), STANDING)?;
        let candidate =
            candidate.says(format!("The agent calls {wrong} in place of {missed}")).change(change).depth(Depth::Choice);
        let threshold = CONFUSIONS.beside((mix_ups - count, survey.runs.count));
        threshold.admits(count, count + called).then(|| candidate.fact(format!("{called} runs did call {missed}.")))
    });
    // Two tools taken for each other are one finding.
    let one_way = |candidate: &Candidate| {
        let missed = survey.details(&candidate.select).first().map(|&missed| missed.to_owned());
        let seen = paired.contains(&(missed.clone(), candidate.tool.clone()));
        paired.push((candidate.tool.clone(), missed));
        !seen
    };
    candidates.into_iter().filter(one_way).collect()
}

fn inventions(survey: &Survey<'_>) -> Vec<Candidate> {
    let invented = Select::of(FIRST_FAILURE).classes(&[ErrorClass::UnknownTool]);
    for_tools_or_agent(survey, &invented, |tool, select| {
        let candidate = Candidate::new(survey, select, survey.all_runs(), INVENTIONS)?.kind("invented");
        let real = survey.tools.iter().filter(|(_, totals)| totals.ok > 0).map(|(name, _)| name.as_str());
        let meant = survey.tools_with(select).first().and_then(|invented| crate::nearest(invented, real));
        let change = format!(
            "Give the real tool{} the name that the model expects, take stale names out of the prompt, and list the \
             tools that exist in the error.",
            meant.map(|meant| format!(", probably {meant},")).unwrap_or_default()
        );
        let says = tool.map_or("The agent calls tools that do not exist".to_owned(), |tool| {
            format!("The agent calls {tool}, which does not exist,")
        });
        Some(candidate.problem(Problem::UnknownTool).says(says).change(change).depth(Depth::Choice))
    })
}

/// Among the tools offered most often, else among those called.
fn look_alikes(survey: &Survey<'_>, confused: &[Candidate]) -> Vec<Candidate> {
    let tools = match survey.toolsets().first() {
        Some((offered, _)) => offered.tools.iter().filter_map(|(_, hash)| survey.defined((*hash)?)).collect_vec(),
        None => survey.tools.keys().filter_map(|tool| survey.definition(tool)).collect(),
    };
    let tools = tools.into_iter().map(Tool::new).collect_vec();
    let candidate = |group: Vec<usize>| {
        let by_use = |name: &&str| std::cmp::Reverse(survey.totals(Some(name)).calls);
        let names = group.iter().map(|&at| tools[at].name()).sorted_by_key(by_use).collect_vec();
        // Where only one of them is ever called, the model is not confused.
        let are_both_called = survey.totals(Some(names[1])).runs >= STANDING.runs;
        if !are_both_called
            || confused.iter().any(|candidate| candidate.tool.as_deref().is_some_and(|tool| names.contains(&tool)))
        {
            return None;
        }
        let select = Select::of(PATH).and(format!("{} > 0", position_sql(names[0])));
        let candidate = Candidate::counted(survey.totals(Some(names[0])).calls, &select, survey.all_runs(), STANDING)?;
        let others = list(names[1..].iter().copied());
        let is_copied =
            group.iter().map(|&at| tools[at].description()).all_equal_value().is_ok_and(|text| !text.is_empty());
        let change = match is_copied {
            true => "Their descriptions are identical. Correct the copy to say what sets it apart, or keep one tool.",
            false => "Keep one of them, or name each for what sets it apart and say when to use the other.",
        };
        let candidate = candidate.about(Some(names[0]), None).kind("alike").standing().change(change);
        Some(candidate.says(format!("{} is defined nearly as {others} is, and is called", names[0])))
    };
    duplicates(&tools).into_iter().filter_map(candidate).collect()
}

fn unused(survey: &Survey<'_>) -> Option<Candidate> {
    let (offered, runs) = *survey.toolsets().first()?;
    let names = || offered.tools.iter().map(|(name, _)| name.as_str());
    let (size, unused) = (offered.tools.len(), names().filter(|name| !survey.tools.contains_key(*name)).collect_vec());
    if size < LARGE_CATALOGUE
        || ratio(unused.len() as u64, size as u64) < MOSTLY_UNUSED
        || survey.all_tools.calls < CALLS_PER_TOOL * size as u64
    {
        return None;
    }
    let select = Select::of(PATH).and(format!("toolset = {}", quote(&offered.hash.to_string())));
    let says = format!("The model is offered {size} tools, of which it never calls {},", unused.len());
    let candidate =
        Candidate::counted(runs, &select, survey.all_runs(), STANDING)?.kind("unused").standing().says(says);
    let change = "Offer only the tools that the task needs, or put the rest behind a tool search.";
    Some(candidate.fact(format!("Never called: {}.", list(unused))).change(change))
}
