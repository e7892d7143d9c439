import type { Plan } from "../dashboard.js";
import { band, bars, lines, linesByGroup, stat, table } from "../panels.js";
import { api, bytes, count, millis, share, text } from "../query.js";
import { ADVICE, ERRORS, headline, RECOVERY, REJECTIONS, runs, TOOL, TOOLS, trend, VALIDITY } from "./shared.js";

const BUSIEST = api("timeseries", { by: "tool", limit: "10" });
const WITHIN = "Percentiles are at most 2% above the exact ones.";

function percentiles(column: typeof millis) {
  return [column("p50", "Median"), column("p95", "95%"), column("p99", "99%"), column("max", "Most")];
}

export const tools: Plan = {
  page: "tools",
  description: "Volume, failures, latency and result size, tool by tool.",
  panels: [
    linesByGroup(
      { title: "Which tools are called most?", description: "Calls in each step, for the ten busiest.", width: 12 },
      BUSIEST,
      count("calls", "Calls"),
    ),
    linesByGroup(
      { title: "Which tools fail, and since when?", description: "The failure rate of the ten busiest.", width: 12 },
      BUSIEST,
      share("failure_rate_rate", "Failure rate"),
    ),
    TOOLS,
    bars(
      { title: "Why do calls fail?", description: "Failed calls by class.", width: 12 },
      api("errors", { by: "error_class" }),
      [text("error_class", "Class"), count("count", "Failures")],
    ),
    table(
      { title: "Which tool fails in which way?", description: "Failed calls by tool and class.", width: 12 },
      api("errors", { by: "tool,error_class", limit: "200" }),
      [TOOL, text("error_class", "Class"), count("count", "Failures"), share("share", "Share")],
    ),
    table(
      { title: "Which tools are slow?", description: `How long executed calls took. ${WITHIN}`, width: 12 },
      api("percentiles/duration_ms", { by: "tool", limit: "200" }),
      [TOOL, ...percentiles(millis)],
    ),
    table(
      { title: "Which results fill the context?", description: `The size of what came back. ${WITHIN}`, width: 12 },
      api("percentiles/result_bytes", { by: "tool", limit: "200" }),
      [TOOL, ...percentiles(bytes)],
    ),
  ],
};

export const tool: Plan = {
  page: "tool",
  description: "The tool that the variable picks, from its numbers down to its failed runs.",
  panels: [
    stat(
      { title: "How often does it fail?", description: "Of the calls that succeeded or failed.", width: 8 },
      api("summary"),
      [share("failure_rate_rate", "Failure rate"), count("calls", "Calls"), count("runs", "Runs")],
    ),
    headline(VALIDITY, 8),
    headline(RECOVERY, 8),
    band(
      { title: "Has the failure rate moved?", description: "The band is the 95% interval.", width: 8 },
      api("timeseries"),
      "failure_rate",
    ),
    trend(VALIDITY, 8),
    trend(RECOVERY, 8),
    ADVICE,
    REJECTIONS,
    ERRORS,
    runs("In which runs did it fail?", "The newest first. Click a run for its calls.", { with: "failure" }),
    lines(
      { title: "Has it become slower?", description: WITHIN, width: 12 },
      api("percentiles/duration_ms", { step: "auto" }),
      percentiles(millis).slice(0, 3),
    ),
    lines(
      { title: "Have its results grown?", description: WITHIN, width: 12 },
      api("percentiles/result_bytes", { step: "auto" }),
      percentiles(bytes).slice(0, 3),
    ),
  ],
};
