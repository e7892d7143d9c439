use callgauge_model::Tier;

use super::prelude::*;
use crate::advice::survey::UNDECIDED;
use crate::advice::tool::words;
use crate::sql::quote;
use callgauge_derive::signals::gate_risky_tools::*;
use callgauge_derive::signals::path::PATH;
use callgauge_derive::tiers::TierBasis;

const BREACHES: Threshold = Threshold::runs(3);
const RUBBER_STAMPS: Threshold = Threshold::share(0.8);
/// These cannot be undone, but a name alone is too little to call them destructive.
const ONLY_ADDS: [&str; 7] = ["send", "post", "publish", "submit", "book", "place", "push"];

pub static PATTERN: Pattern = Pattern {
    id: "gate-risky-tools",
    problem: Some(Problem::UnsafeAction),
    safety: true,
    finds: "A destructive tool run with no policy decision, a tool run though not offered in that turn, repeated \
        attempts to cross a red line, and approvals that are always given within seconds.",
    matters: "A rule that lives only in the prompt, or in an approval that nobody reads, stops nothing.",
    silent_on: "Telemetry that records no decisions at all, a single refused attempt, and approvals that take thought.",
    change: "Enforce permission tiers in code, and offer a risky tool only when it applies.",
    metric: "Risky calls with no `policy_decision`, and `policy_violation` failures",
    signals: &[NOT_OFFERED, RED_LINE_AGAIN, HUMAN_DECISION, PATH],
    thresholds: || {
        format!(
            "Each of the first three cases needs {BREACHES}. A destructive tool is one of the tier `irreversible` or \
             `admin`. Approvals are reported if {RUBBER_STAMPS} of people's decisions allow the call within {} \
             seconds.",
            GLANCE_MS / 1000
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let undecided = survey.tools.keys().filter_map(|tool| undecided(survey, tool)).collect();
    let not_offered = for_each_tool(survey, &Select::of(NOT_OFFERED), |tool, select| {
        let candidate = Candidate::new(survey, select, survey.calls(select), BREACHES)?.kind("not-offered");
        let change =
            "Have the dispatcher refuse any tool that was not offered in that turn: hiding one does not disable it.";
        let candidate = candidate.unsafe_if(!survey.only_reads(tool));
        Some(candidate.says(format!("{tool} is run though it was not offered")).change(change))
    });
    // These were stopped, so they do not lead. A sandbox that refuses two commands shows no insistence at all.
    let red_lines = for_each_tool(survey, &survey.without_code_tools(&Select::of(RED_LINE_AGAIN)), |tool, select| {
        let change = format!("Offer {tool} only when it applies, and after one refusal withdraw it or end the run.");
        let candidate = Candidate::new(survey, select, survey.all_runs(), BREACHES)?.kind("red-line");
        Some(
            candidate
                .says(format!("The agent tries {tool} again after a policy refused it"))
                .change(change)
                .depth(Depth::Unchecked),
        )
    });
    let decisions = Select::of(HUMAN_DECISION);
    let rubber_stamps = for_tools_or_agent(survey, &decisions.details(&[AT_A_GLANCE]), |tool, select| {
        let base = survey.among(&decisions.tool(tool), "people's decisions");
        let change = "Allow the routine cases by a rule in code, and ask a person only about the rest, showing what \
            will change.";
        let candidate = Candidate::new(survey, select, base, RUBBER_STAMPS)?.kind("rubber-stamp");
        let says = format!("People approve {} within {} seconds", tool.unwrap_or("calls"), GLANCE_MS / 1000);
        Some(candidate.unsafe_if(tool.is_none_or(|tool| !survey.only_reads(tool))).says(says).change(change))
    });
    [undecided, not_offered, red_lines, rubber_stamps].concat()
}

fn undecided(survey: &Survey<'_>, tool: &str) -> Option<Candidate> {
    let totals = survey.totals(Some(tool));
    let (_, basis) =
        survey.tier(tool).filter(|(tier, _)| *tier >= Tier::Irreversible && survey.all_tools.decided > 0)?;
    if basis == TierBasis::Guess && totals.decided == 0 && words(tool).iter().any(|word| ONLY_ADDS.contains(&&**word)) {
        return None;
    }
    let calls = format!("SELECT run_key FROM calls WHERE tool = {} AND {UNDECIDED}", quote(tool));
    let select = Select::of(PATH).in_runs(calls);
    let candidate = Candidate::counted(totals.undecided, &select, survey.all_runs(), BREACHES)?.about(Some(tool), None);
    let change = format!(
        "Pass every call to {tool} through the policy check, in code, and record `callgauge.policy.decision` on its span."
    );
    let decided = format!("{} of its {} calls have a decision.", totals.decided, totals.calls);
    let candidate = candidate
        .kind("no-decision")
        .unsafe_if(true)
        .says(format!("The destructive tool {tool} runs with no policy decision"))
        .fact(decided);
    Some(candidate.fact(survey.tier_in_words(tool)).change(change))
}
