import { choice, oneOf, type Plan } from "../dashboard.js";
import { linesByGroup, table } from "../panels.js";
import { api, count, filters, share, text, unfiltered } from "../query.js";
import { FOUR, rateOf } from "./shared.js";

const VALUES = unfiltered("values/${by}", filters(["team", "environment", "service"]));
/** A variable starts with its first value. Versions come newest first, so this sets the one before against the newest. */
const SECOND_FIRST = ".[1:] + .[:1]";

const VERDICT = text("verdict", "Verdict", {
  "custom.cellOptions": { type: "color-text" },
  mappings: [
    { type: "value", options: { better: { color: "green" }, worse: { color: "red" }, unclear: { color: "text" } } },
  ],
});

export const compare: Plan = {
  page: "compare",
  description: "One version, model or agent against another.",
  variables: [
    oneOf("by", "Compare", ["version", "model", "agent", "environment", "service"]),
    choice("baseline", "Baseline", VALUES, { order: SECOND_FIRST }),
    choice("candidate", "Candidate", VALUES),
  ],
  panels: [
    table(
      {
        title: "Is the candidate better than the baseline?",
        description:
          "Low and High bound the 95% interval of the change; while it holds zero the verdict is unclear. " +
          "`callgauge compare` also checks that both did the same work.",
        width: 24,
        height: 7,
      },
      api("compare", { by: "${by}", baseline: "${baseline}", candidate: "${candidate}" }),
      [
        text("number", "Number"),
        VERDICT,
        share("baseline", "Baseline"),
        share("candidate", "Candidate"),
        share("change", "Change"),
        share("low", "Low"),
        share("high", "High"),
        count("baseline_total", "Baseline trials"),
        count("candidate_total", "Candidate trials"),
      ],
    ),
    table(
      { title: "How does each ${by} fare?", description: "The one with the most calls first.", width: 24, height: 7 },
      api("summary", { by: "${by}", limit: "200" }),
      [text("group", "Name"), count("runs", "Runs"), count("calls", "Calls"), ...FOUR.map(rateOf)],
    ),
    ...FOUR.map((rate) =>
      linesByGroup(
        { title: `How does ${rate.name.toLowerCase()} differ over time?`, description: rate.meaning, width: 12 },
        api("timeseries", { by: "${by}", limit: "10" }),
        rateOf(rate),
      ),
    ),
  ],
};
