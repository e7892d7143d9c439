// Alert rules. Each is a threshold on one column of /api/v1/alerts, which has a row for each environment and service.

import { type Page, uid } from "./dashboard.js";
import { API, count, query, text, unfiltered } from "./query.js";

interface Rule {
  title: string;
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

const RULES: Rule[] = [
  {
    title: "Argument validity fell",
    column: "argument_validity_fall",
    above: 0.02,
    hours: 1,
    says: "argument validity in the last hour is clearly below that of the week before",
    page: "overview",
    pending: "10m",
  },
  {
    title: "Recovery fell",
    column: "recovery_fall",
    above: 0.02,
    // Only failures are trials of recovery, so it takes longer to gather enough.
    hours: 6,
    says: "recovery in the last six hours is clearly below that of the week before",
    page: "overview",
    pending: "10m",
  },
  {
    title: "A red line was crossed",
    column: "red_lines",
    above: 0,
    hours: 6,
    says: "a guardrail or a person refused a call in a run of the last six hours",
    page: "failures",
  },
  {
    title: "No data",
    column: "missing_runs",
    above: 30,
    hours: 1,
    says: "no run has arrived in the last hour",
    page: "collector",
    pending: "10m",
    watchesTheServer: true,
  },
];

function rule({ title, column, above, hours, says, page, pending = "0s", watchesTheServer }: Rule) {
  const source = unfiltered("alerts", { from: "${__timeFrom}", to: "${__timeTo}", baseline: "7d", min_total: "30" });
  const model = query(source, [text("environment", "environment"), text("service", "service"), count(column, column)]);
  const threshold = {
    type: "threshold",
    expression: "A",
    conditions: [{ evaluator: { type: "gt", params: [above] } }],
  };
  const relativeTimeRange = { from: hours * 3600, to: 0 };
  return {
    uid: `callgauge-${column.replaceAll("_", "-")}`,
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
      summary: `{{ $labels.environment }} {{ $labels.service }}: ${says}.`,
      dashboard: `/d/${uid(page)}`,
    },
  };
}

export const alerts = {
  apiVersion: 1,
  groups: [{ orgId: 1, name: "callgauge", folder: "callgauge", interval: "5m", rules: RULES.map(rule) }],
};
