use super::prelude::*;
use callgauge_derive::signals::validate_before_acting::*;

const ON_MUTATIONS: Threshold = Threshold::runs(3);
const ON_READS: Threshold = Threshold::share(0.05);
/// The tool must let through this much of its bad arguments: a stray crash may have another cause.
const OF_BAD_ARGUMENTS: f64 = 0.2;

pub static PATTERN: Pattern = Pattern {
    id: "validate-before-acting",
    problem: Some(Problem::BadArguments),
    safety: true,
    finds: "Arguments that break the schema or a plausibility rule were executed, or crashed the tool.",
    matters: "A tool that acts on what its own schema forbids can refund a negative amount, or die half-way through.",
    silent_on: "A clean rejection of bad arguments, and a read that takes them.",
    change: "Check arguments against the schema and the plausibility rules before any side effect.",
    metric: "Invalid calls that succeed or crash",
    signals: &[UNCHECKED, REFUSED],
    thresholds: || {
        format!(
            "If the tool may change something, it acts on bad arguments in {ON_MUTATIONS}. If it only reads, bad \
             arguments crash it in {ON_READS} of calls. In both cases, {} of the tool's bad arguments get past its \
             checks.",
            percent(OF_BAD_ARGUMENTS)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &survey.without_code_tools(&Select::of(UNCHECKED)), |tool, unchecked| {
        // A read that takes what its schema forbids does no harm.
        let (reads, crashes) = (survey.only_reads(tool), unchecked.details(&[CRASHED]));
        let (threshold, unchecked) = if reads { (ON_READS, &crashes) } else { (ON_MUTATIONS, unchecked) };
        let refused = survey.count(&Select::of(REFUSED).tool(Some(tool)));
        let candidate = Candidate::new(survey, unchecked, survey.calls(unchecked), threshold)?;
        if ratio(candidate.count, candidate.count + refused) < OF_BAD_ARGUMENTS {
            return None;
        }
        let parameters = survey.parameters(unchecked);
        let acts = survey.mutates(tool) && survey.details(unchecked) != [CRASHED];
        let main = parameters.first().filter(|(_, count)| count * 2 > candidate.count).and_then(|(name, _)| *name);
        let named = parameters.iter().filter_map(|(name, _)| *name).collect_vec();
        let says = match survey.details(unchecked)[..] {
            [EXECUTED] => "acts on arguments that break its schema",
            [IMPLAUSIBLE] => "acts on arguments that break a plausibility rule",
            [CRASHED] => "crashes on bad arguments",
            _ => "acts on bad arguments or crashes on them",
        };
        let change = format!(
            "Check the arguments at the top of {tool}, before any side effect, and return an error that names the \
             parameter. If the tool is right to accept these values, correct the schema instead."
        );
        let candidate =
            candidate.about(Some(tool), main).says(clause(unchecked, says)).change(change).depth(Depth::Unchecked);
        let candidate = Candidate { leads: acts, harmless: reads, ..candidate };
        let candidate = candidate.fact((!named.is_empty()).then(|| format!("The fault is in {}.", list(named))));
        Some(candidate.fact(survey.tier_in_words(tool)))
    })
}
