import { ALL, choice, oneOf, type Plan, textbox } from "../dashboard.js";
import { table, trace } from "../panels.js";
import { api, count, flag, millis, text, unfiltered } from "../query.js";
import { CONTENT, NARROW, runs, TOOL, WRAPPED } from "./shared.js";

const WHICH = { with: "${with}", parameter: "${parameter}" };
const HIDDEN = { hide: 2, skipUrlSync: true };

/** A column of the run that was asked for, else of the newest one in the list. */
function ofTheRun(column: string) {
  const source = api("runs", { ...WHICH, id: "${run}", limit: "1" });
  return { ...choice(column, column, source, text(column, column)), ...HIDDEN };
}

const OUTCOME = text("outcome", "Outcome", {
  ...NARROW,
  "custom.cellOptions": { type: "color-text" },
  color: { mode: "fixed", fixedColor: "text" },
  mappings: [{ type: "value", options: { ok: { color: "green" }, error: { color: "red" } } }],
});

export const run: Plan = {
  page: "run",
  title: "One run",
  description: "A run call by call, and its trace without content.",
  variables: [
    { ...oneOf("with", "Runs with", ["failure", "unrecovered", "rejection", "red_line"]), ...ALL },
    textbox("parameter", "Rejected parameter"),
    textbox("run", "Run"),
    ofTheRun("run_id"),
    ofTheRun("trace_id"),
  ],
  panels: [
    runs(
      "Which run is this?",
      "The one in the box Run, else the newest of the list below.",
      { ...WHICH, id: "${run_id}" },
      4,
    ),
    table(
      { title: "What did it call, and what came of it?", description: "By turn, as the model asked.", width: 24 },
      unfiltered("runs/${run_id:percentencode}", { limit: "10000" }),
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
    runs("Which other runs are like it?", "The newest first. Click a run to open it here.", WHICH),
    trace(
      { title: "Where did its time go?", description: "The run's first trace, rebuilt without content.", width: 24 },
      "${trace_id}",
    ),
  ],
};
