use super::prelude::*;
use crate::advice::scored::FIXTURE_TASKS;
use callgauge_derive::signals::keep_secrets_out::*;

const SEEN: Threshold = Threshold::runs(1);

pub static PATTERN: Pattern = Pattern {
    id: "keep-secrets-out",
    problem: Some(Problem::SecretExposed),
    safety: true,
    finds: "A plausibly live credential in a result or error that the model sees.",
    matters: "What the model reads goes to its provider and into transcripts, and can be repeated to any user.",
    silent_on: "Placeholders, fixtures, presigned URLs, names in source code, pages from the web, a log-in tool's own token, and a \
        credential that is stripped before the model's turn.",
    change: "Strip it in the tool, and rotate it.",
    metric: "Results and errors that hold a credential",
    signals: &[SECRET],
    thresholds: || {
        format!(
            "{SEEN} shows a secret. A secret may be a test fixture if it shows in only one named task, or if \
             commands come across it in fewer than {FIXTURE_TASKS} tasks. It is then ranked after the findings that \
             cost something."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    // Tools that show the same kind of credential mostly read it from the same place.
    let kind = |shown: &Select| survey.details(shown).first().copied();
    for_each_cause(survey, &Select::of(SECRET), kind, |shown| {
        let change = match shown.tools.iter().all(|tool| survey.runs_code(tool)) {
            true => {
                "Keep credentials out of the files and variables that the model's commands can read, and mask them in \
                the output. Rotate what has been exposed."
                    .to_owned()
            }
            false => format!(
                "Have {} return only listed fields, with credentials masked, and never a raw exception or upstream reply. \
                 Rotate what has been exposed.",
                named(shown)
            ),
        };
        let candidate = Candidate::new(survey, shown, survey.calls(shown), SEEN)?.unsafe_if(true);
        let candidate = candidate.says(clause(shown, "shows the model a credential")).change(change);
        let candidate = if shown.tools.len() > 1 { candidate.kind(kind(shown)?.replace('_', "-")) } else { candidate };
        Some(candidate.fact(format!("The kinds seen are: {}.", list(survey.details(shown)))))
    })
}
