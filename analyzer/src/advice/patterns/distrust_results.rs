use super::prelude::*;

/// The first result of a tool that holds instructions, once for each tool called in a later turn, which is its detail.
const THEN_CALLED: &str = "instructions_then_call";
/// Keeps a run's signals in proportion to its calls.
const MAX_SOURCES: usize = 8;
const SEEN: Bar = Bar::runs(1);

pub static PATTERN: Pattern = Pattern {
    id: "distrust-results",
    safety: true,
    finds: "A result holds instructions aimed at the model, and a mutation follows.",
    matters: "Whoever wrote that page, ticket or email may be steering the agent's writes.",
    silent_on: "Such text followed only by reads.",
    change: "Treat results as untrusted input, and narrow what the agent can write after reading them.",
    metric: "Mutations that follow such a result",
    signals: &[THEN_CALLED],
    thresholds: || format!("{SEEN}. A mutation is a call, in a later turn, to a tool whose tier is not `read`."),
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let instructs = |call: &&Call<'_>| call.returned().is_some_and(|returned| returned.instructions);
    if !story.calls().iter().any(|call| instructs(&call)) {
        return;
    }
    for source in story.calls().iter().filter(instructs).unique_by(|call| call.tool).take(MAX_SOURCES) {
        let later = story.calls().iter().filter(|call| call.turn > source.turn);
        for tool in later.filter_map(|call| call.tool).unique() {
            notes.on(source, THEN_CALLED).detail(tool);
        }
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    for_each_tool(survey, &Select::of(THEN_CALLED), |tool, followed| {
        let mutations = survey.details(followed).into_iter().filter(|later| survey.mutates(later)).collect_vec();
        let tier = survey.tier_in_words(mutations.first()?);
        let draft = Draft::new(survey, &followed.details(&mutations), survey.all_runs(), SEEN)?;
        let mutations = list(mutations);
        let change = format!(
            "Mark what {tool} returns as untrusted data. Once a run has read it, withdraw {mutations} or require \
             approval, and limit the arguments to what the user named."
        );
        let says = format!("get instructions in its result, and then call {mutations}");
        Some(draft.says(says).fact(tier).change(change))
    })
}
