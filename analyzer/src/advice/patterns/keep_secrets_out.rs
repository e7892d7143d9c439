use super::prelude::*;
use callgauge_derive::signals::keep_secrets_out::*;

const SEEN: Threshold = Threshold::runs(1);

pub static PATTERN: Pattern = Pattern {
    id: "keep-secrets-out",
    safety: true,
    finds: "A credential in a result or error that the model sees.",
    matters: "What the model reads goes to its provider and into transcripts, and can be repeated to any user.",
    silent_on: "Ordinary contact details, and a credential that is stripped before the model's turn.",
    change: "Strip it in the tool, and rotate it.",
    metric: "Results and errors that hold a credential",
    signals: &[SECRET],
    thresholds: || format!("{SEEN}."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(SECRET), |tool, shown| {
        let change = format!(
            "Have {tool} return only listed fields and errors in its own words, never a raw exception or upstream \
             reply. Rotate what has been exposed."
        );
        let candidate =
            Candidate::new(survey, shown, survey.all_calls(Some(tool)), SEEN)?.says("show the model a credential");
        Some(candidate.fact(format!("Seen: {}.", list(survey.details(shown)))).change(change))
    })
}
