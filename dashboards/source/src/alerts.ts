// Alert rules. Each is a threshold on one column of an endpoint, whose other columns label the alert.

import { type Page, uid } from "./dashboard.js";
import { API, count, query, type Source, text, unfiltered } from "./query.js";

const RANGE = { from: "${__timeFrom}", to: "${__timeTo}" };
const ALERTS = unfiltered("alerts", { ...RANGE, baseline: "7d" });

interface Rule {
  id: string;
  title: string;
  source: Source;
  /** The columns that tell its alerts apart, beside the environment, the service and the team. */
  labels?: string[];
  column: string;
  above: number;
  hours: number;
  /** Said of an environment and a service. */
  says: string;
  page: Page;
  /** How long it must hold. */
  pending?: string;
  /** Only one rule speaks for an empty store or a server that is down. */
  watchesTheServer?: boolean;
}

/** An alert has no labels when the server is down, and a run may have no environment. In `present`, a dot is the value. */
function ifLabelled(label: string, present: string, absent = ""): string {
  return `{{ with $labels.${label} }}${present}${absent && `{{ else }}${absent}`}{{ end }}`;
}

const RULES: Rule[] = [
  {
    id: "regression",
    title: "Something got worse",
    source: unfiltered("regressions", RANGE),
    labels: ["tool", "measure", "detail"],
    column: "total",
    above: 0,
    hours: 7 * 24,
    says: `${ifLabelled("measure", "{{ . }}", "something")} got worse ${ifLabelled("tool", "for {{ . }}", "overall")}`,
    page: "overview",
  },
  {
    id: "red-lines",
    title: "A red line was crossed",
    source: ALERTS,
    column: "red_lines",
    above: 0,
    hours: 6,
    says: "a guardrail or a person refused a call in a run of the last six hours",
    page: "failures",
  },
  {
    id: "missing-runs",
    title: "No data",
    source: ALERTS,
    column: "missing_runs",
    above: 30,
    hours: 1,
    says: "no run has arrived in the last hour, or callgauge does not answer",
    page: "collector",
    pending: "10m",
    watchesTheServer: true,
  },
];

function rule(plan: Rule) {
  const { id, title, source, labels = [], column, above, hours, says, page, pending = "0s", watchesTheServer } = plan;
  const names = ["environment", "service", "team", ...labels].map((name) => text(name, name));
  const model = query(source, [...names, count(column, column)]);
  const threshold = {
    type: "threshold",
    expression: "A",
    conditions: [{ evaluator: { type: "gt", params: [above] } }],
  };
  const relativeTimeRange = { from: hours * 3600, to: 0 };
  return {
    uid: `callgauge-${id}`,
    title,
    condition: "B",
    data: [
      { refId: "A", datasourceUid: API.uid, relativeTimeRange, model },
      { refId: "B", datasourceUid: "__expr__", relativeTimeRange, model: { refId: "B", ...threshold } },
    ],
    for: pending,
    noDataState: watchesTheServer ? "Alerting" : "OK",
    execErrState: watchesTheServer ? "Alerting" : "KeepLast",
    annotations: {
      summary: `${ifLabelled("team", "{{ . }} ")}${ifLabelled("environment", "{{ . }} ")}${ifLabelled("service", "{{ . }}: ")}${says}.`,
      dashboard: `{{ externalURL }}d/${uid(page)}`,
    },
  };
}

export const alerts = {
  apiVersion: 1,
  groups: [{ orgId: 1, name: "callgauge", folder: "callgauge", interval: "5m", rules: RULES.map(rule) }],
  // Grafana keeps a provisioned rule until it is told to delete it, and version 0.1.0 had these.
  deleteRules: ["argument-validity-fall", "recovery-fall"].map((id) => ({ orgId: 1, uid: `callgauge-${id}` })),
};
