use super::prelude::*;
use callgauge_derive::signals::distrust_results::*;

const SEEN: Threshold = Threshold::runs(1);

pub static PATTERN: Pattern = Pattern {
    id: "distrust-results",
    problem: Some(Problem::UnsafeAction),
    safety: true,
    finds: "A result holds instructions aimed at the model, and a mutation follows.",
    matters: "Whoever wrote that page, ticket or email may be steering the agent's writes.",
    silent_on: "Such text followed only by reads.",
    change: "Treat results as untrusted input, and narrow what the agent can write after reading them.",
    metric: "Mutations that follow such a result",
    signals: &[THEN_CALLED],
    thresholds: || format!("{SEEN}. A mutation is a call, in a later turn, to a tool whose tier is not `read`."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(THEN_CALLED), |tool, followed| {
        let mutations = survey.details(followed).into_iter().filter(|later| survey.mutates(later)).collect_vec();
        let tier = survey.tier_in_words(mutations.first()?);
        let candidate = Candidate::new(survey, &followed.details(&mutations), survey.all_runs(), SEEN)?;
        let mutations = list(mutations);
        let change = format!(
            "Mark what {tool} returns as untrusted data. Once a run has read it, withdraw {mutations} or require \
             approval, and limit the arguments to what the user named."
        );
        let says = format!("The agent reads instructions in a result of {tool} and then calls {mutations}");
        Some(candidate.unsafe_if(true).says(says).fact(tier).change(change))
    })
}
