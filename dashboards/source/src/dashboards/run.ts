import { ALL, choice, oneOf, type Plan, textbox } from "../dashboard.js";
import { table, trace } from "../panels.js";
import { api, count, flag, millis, text, unfiltered } from "../query.js";
import { CONTENT, NARROW, runs, TOOL, WRAPPED } from "./shared.js";

const WHICH = { with: "${with}", parameter: "${parameter}" };
const KEPT = Object.keys(WHICH);
/** The run that was asked for, else the newest one in the list. */
const THE_RUN = { ...WHICH, id: "${run}" };
/** Tempo's data source fails without an id. The API answers this one with a span that says there is no run. */
const NO_TRACE = "0";

function ofTheRun(key: string, label: string, otherwise = "") {
  return { ...choice(key, label, api("traces", THE_RUN), { key, otherwise }), skipUrlSync: true };
}

const OUTCOME = text("outcome", "Outcome", {
  ...NARROW,
  "custom.cellOptions": { type: "color-text" },
  color: { mode: "fixed", fixedColor: "text" },
  mappings: [{ type: "value", options: { ok: { color: "green" }, error: { color: "red" } } }],
});

export const run: Plan = {
  page: "run",
  description: "A run call by call, and its trace without content.",
  variables: [
    { ...oneOf("with", "Runs with", ["failure", "unrecovered", "rejection", "red_line"]), ...ALL },
    textbox("parameter", "Rejected parameter"),
    textbox("run", "Run"),
    { ...ofTheRun("run_id", "Run's id"), hide: 2 },
    ofTheRun("trace_id", "Trace", NO_TRACE),
  ],
  panels: [
    {
      ...runs(
        "Which run is this?",
        "The one in the box Run, else the newest of the list below.",
        { ...THE_RUN, limit: "1" },
        KEPT,
      ),
      height: 4,
    },
    table(
      { title: "What did it call, and what came of it?", description: "By turn, as the model asked.", width: 24 },
      unfiltered("runs/${run_id:percentencode}", { team: "${team:csv}", limit: "10000" }),
      [
        count("seq", "#", { "custom.width": 50 }),
        count("turn", "Turn", { "custom.width": 60 }),
        TOOL,
        OUTCOME,
        text("rejections", "Wrong with the arguments", { ...WRAPPED, "custom.minWidth": 280 }),
        text("error_class", "Class"),
        text("error_template", "Error", { ...WRAPPED, "custom.minWidth": 280 }),
        text("reaction", "Reaction"),
        flag("recovered", "Recovered", NARROW),
        millis("duration_ms", "Duration", NARROW),
        CONTENT,
      ],
    ),
    runs("Which other runs are like it?", "The newest first. Click a run to open it here.", WHICH, KEPT),
    trace(
      {
        title: "Where did its time go?",
        description:
          "The trace that the variable picks, without content. Log events with no trace are shown together as one.",
        width: 24,
      },
      "${trace_id}",
    ),
  ],
};
