//! The signals of the pattern `use-ids-from-results`.

use foldhash::HashSet;

use super::prelude::*;

/// A `not_found` first failure with an id that is in no earlier result or prompt.
pub const INVENTED: &str = "invented_id";
/// The first success with such an id.
pub const TAKEN: &str = "invented_id_taken";
/// A call with an id, an address or a name that is nearly the user's. Its detail says whether it found anything.
pub const ALTERED: &str = "altered_value";
pub const MISSED: &str = "missed";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    // An input with no earlier turn in it is the whole history only at the start of the run.
    let is_invented = |call: &Call<'_>, id: &Parameter| match id.provenance {
        Provenance::NotInPrompt => call.response == Some(0),
        provenance => provenance == Provenance::Nowhere,
    };
    for (call, streak) in story.first_failures().filter(|(call, _)| failed_as(call, &[ErrorClass::NotFound])) {
        for id in parameters(call).iter().filter(|id| is_invented(call, id)) {
            notes.on(call, INVENTED).parameter(Some(&id.name)).wasted(streak.attempts);
        }
    }
    // A value that has worked before, or that the model chose for something new, exists.
    let mut existing = HashSet::default();
    for call in story.calls() {
        let tool = call.tool.unwrap_or_default();
        let is_doubtful = |sent: &&Parameter| sent.provenance == Provenance::Altered || is_invented(call, sent);
        for sent in parameters(call).iter().filter(is_doubtful) {
            let is_altered = sent.provenance == Provenance::Altered;
            let missed = failed_as(call, &[ErrorClass::NotFound, ErrorClass::InvalidArguments, ErrorClass::Other])
                || call.has_no_data() == Some(true);
            if missed && is_altered {
                notes.on(call, ALTERED).parameter(Some(&sent.name)).detail(MISSED).wasted(1);
            } else if !missed && call.outcome.is_success() && existing.insert(sent.hash) && !names_its_own(tool, sent) {
                notes.on(call, if is_altered { ALTERED } else { TAKEN }).parameter(Some(&sent.name));
            }
        }
    }
}

/// Whether the model may choose the value, as it may the id of what the tool makes.
fn names_its_own(tool: &str, parameter: &Parameter) -> bool {
    let words = words::split(&parameter.name).collect_vec();
    let is_in_its_name = |thing: &str| words::split(tool).any(|word| word.eq_ignore_ascii_case(thing));
    let is_a_label = ["ref", "number", "request", "correlation", "trace", "external", "client", "new"];
    let thing = words.split_last().map_or(&[][..], |(_, thing)| thing);
    let is_named = thing.iter().all(|word| is_in_its_name(word));
    // What follows a preposition, as the order does in `add_note_to_order`, is there already.
    let mut existing = words::split(tool).skip_while(|word| !words::is_one_of(word, &["to", "for", "on", "in"]));
    let makes_it = purpose::creates(tool) && !existing.any(|word| words::is_one_of(word, thing));
    match is_named && !thing.is_empty() {
        true => makes_it,
        false => words.iter().any(|word| words::is_one_of(word, &is_a_label)) || is_named && makes_it,
    }
}
