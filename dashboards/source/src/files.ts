// The generated files, by their path.

import stringify from "json-stringify-pretty-compact";
import { alerts } from "./alerts.js";
import { dashboard } from "./dashboard.js";
import { collector } from "./dashboards/collector.js";
import { compare } from "./dashboards/compare.js";
import { failures } from "./dashboards/failures.js";
import { overview } from "./dashboards/overview.js";
import { run } from "./dashboards/run.js";
import { tool, tools } from "./dashboards/tools.js";

export const DASHBOARDS = "../provisioning/dashboards/callgauge";

const PLANS = [overview, tools, tool, failures, compare, run, collector];

function text(content: object): string {
  return `${stringify(content, { maxLength: 160 })}\n`;
}

export const FILES = new Map([
  ["../provisioning/alerting/callgauge.json", text(alerts)],
  ...PLANS.map((plan) => [`${DASHBOARDS}/${plan.page}.json`, text(dashboard(plan))] as const),
]);
