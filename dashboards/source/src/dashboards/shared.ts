// Columns and panels that several dashboards have.

import { cell, linkTo } from "../dashboard.js";
import { band, fixed, type Panel, stat, table } from "../panels.js";
import { api, count, flag, millis, type Parameters, share, text, time } from "../query.js";

export interface Rate {
  key: string;
  name: string;
  question: string;
  meaning: string;
}

export const VALIDITY: Rate = {
  key: "argument_validity",
  name: "Argument validity",
  question: "Are the arguments valid?",
  meaning: "Calls whose arguments fit the tool, those that were never executed included.",
};
export const RECOVERY: Rate = {
  key: "recovery",
  name: "Recovery",
  question: "Does the second try fix it?",
  meaning: "First failures that the next attempt fixed.",
};
const SELECTION: Rate = {
  key: "selection_accuracy",
  name: "Selection accuracy",
  question: "Is the right tool picked?",
  meaning: "Right choices of tool. It needs labels or evaluations.",
};
const SUCCESS: Rate = {
  key: "task_success",
  name: "Task success",
  question: "Does the task succeed?",
  meaning: "Runs that succeeded, of those with a verdict from a label, an attribute or an evaluation.",
};
export const FOUR = [VALIDITY, RECOVERY, SELECTION, SUCCESS];

export function headline({ key, name, question, meaning }: Rate, width: number): Panel {
  const description = `${meaning} Low and High bound the 95% interval. Unknown is the share that the telemetry cannot decide.`;
  return stat({ title: question, description, width }, api("summary"), [
    share(`${key}_rate`, name, { color: fixed("blue") }),
    share(`${key}_low`, "Low"),
    share(`${key}_high`, "High"),
    share(`${key}_unknown_share`, "Unknown"),
  ]);
}

export function trend({ key, name, meaning }: Rate, width: number): Panel {
  const description = `${meaning} The band is the 95% interval.`;
  return band({ title: `Has ${name.toLowerCase()} moved?`, description, width }, api("timeseries"), key);
}

export function rateOf({ key, name }: Rate) {
  return share(`${key}_rate`, name);
}

/** This is how Grafana 11.6 writes it, and later versions convert it. */
export const WRAPPED = { "custom.cellOptions": { type: "auto", wrapText: true } };
export const NARROW = { "custom.width": 110 };

export const TOOL = text("tool", "Tool", { links: [linkTo("tool", "This tool in depth", { tool: cell("Tool") })] });
export const CONTENT = text("url", "Content", {
  links: [{ title: "Open in the store of trace_url", url: "${__value.raw}", targetBlank: true }],
});
export const RECOVERED = [
  share("recovery_rate", "Recovered"),
  share("recovery_low", "Low"),
  share("recovery_high", "High"),
];

export function runLink(key: string, label: string, kept: string[] = []) {
  return text(key, label, { links: [linkTo("run", "This run, call by call", { run: cell(label) }, kept)] });
}

export const ADVICE = table(
  {
    title: "What should be fixed next?",
    description: "Safety findings first, then by what each costs. `callgauge explain PATTERN` says more.",
    width: 24,
  },
  api("advice", { limit: "25" }),
  [
    count("rank", "#", { "custom.width": 50 }),
    flag("safety", "Safety", NARROW),
    TOOL,
    text("headline", "Finding", { ...WRAPPED, "custom.minWidth": 320 }),
    text("change", "Change", { ...WRAPPED, "custom.minWidth": 420 }),
    count("runs_affected", "Runs", NARROW),
    text("pattern", "Pattern"),
    runLink("example_run_id", "Example"),
  ],
);

export const TOOLS = table(
  { title: "How does each tool fare?", description: "The most called first. Click a tool for more.", width: 24 },
  api("tools", { limit: "200" }),
  [
    TOOL,
    count("calls", "Calls"),
    count("failures", "Failures"),
    share("failure_rate_rate", "Failure rate"),
    rateOf(VALIDITY),
    rateOf(RECOVERY),
    count("recovery_total", "First failures"),
    count("empty_results", "Empty results"),
  ],
);

export const REJECTIONS = table(
  {
    title: "Which parameter is wrong, and how?",
    description:
      "Each thing wrong with a call's arguments, with the recovery that followed. Click a count for its runs.",
    width: 24,
  },
  api("rejections", { by: "tool,parameter,rule,expected,got", limit: "200" }),
  [
    TOOL,
    text("parameter", "Parameter"),
    text("rule", "Rule"),
    text("expected", "Expected"),
    text("got", "Got"),
    count("count", "Rejections", {
      links: [linkTo("run", "Runs with it", { tool: cell("Tool"), with: "rejection", parameter: cell("Parameter") })],
    }),
    share("share", "Share"),
    ...RECOVERED,
  ],
);

export const ERRORS = table(
  {
    title: "What do the errors say?",
    description: "Templates, with all but ordinary words masked. Click a count for the tool's failed runs.",
    width: 24,
  },
  api("errors", { limit: "200" }),
  [
    TOOL,
    text("error_class", "Class"),
    text("error_template", "Error", { "custom.minWidth": 420 }),
    count("count", "Failures", { links: [linkTo("run", "Failed runs", { tool: cell("Tool"), with: "failure" })] }),
    share("share", "Share"),
    ...RECOVERED,
  ],
);

/** A link to one of the runs keeps the variables in `kept`. */
export function runs(title: string, description: string, parameters: Parameters, kept: string[] = []): Panel {
  return table({ title, description, width: 24 }, api("runs", { limit: "100", ...parameters }), [
    time("time", "Start"),
    runLink("run_id", "Run", kept),
    text("team", "Team", NARROW),
    text("service", "Service"),
    text("version", "Version"),
    text("model", "Model"),
    count("calls", "Calls", NARROW),
    count("failures", "Failures", NARROW),
    count("unrecovered", "Unrecovered", NARROW),
    flag("success", "Succeeded", NARROW),
    millis("duration_ms", "Duration", NARROW),
    CONTENT,
  ]);
}
