import type { Plan } from "../dashboard.js";
import { bars, lines, table, total } from "../panels.js";
import { api, bytes, count, share, text, unfiltered } from "../query.js";

const SINCE_START = "Since this process started; the time range and the filters do not apply.";

function health(...metrics: string[]) {
  return unfiltered("health", { metric: metrics.join(",") });
}

function counter(title: string, metric: string, label: string, description = SINCE_START, column = count) {
  return total({ title, description, width: 6 }, health(metric), column("value", label));
}

const READING = [text("metric", "Metric"), text("labels", "Of"), count("value", "Value")];

export const collector: Plan = {
  page: "collector",
  description: "Whether telemetry arrives, is stored, and is complete enough to trust.",
  panels: [
    counter("How much has arrived?", "records_received", "Records"),
    counter("How much was stored?", "records_stored", "Records"),
    counter("Are senders turned away?", "requests_refused", "Requests refused"),
    counter("Does compaction keep up?", "compaction_backlog_bytes", "Backlog", "What waits for it now.", bytes),
    lines(
      { title: "Are runs still coming in?", description: "Stored runs and calls, by the run's start.", width: 12 },
      api("timeseries"),
      [count("runs", "Runs"), count("calls", "Calls")],
    ),
    table(
      { title: "What was not stored, and why?", description: SINCE_START, width: 12, height: 8 },
      health("records_ignored", "records_refused", "requests_refused", "connections_refused", "upkeep_failures"),
      READING,
    ),
    table(
      {
        title: "Can each service's telemetry be trusted?",
        description: "`callgauge doctor` says what to switch on.",
        width: 24,
        height: 7,
      },
      api("summary", { by: "environment,service" }),
      [
        text("environment", "Environment"),
        text("service", "Service"),
        count("runs", "Runs"),
        count("runs_with_gaps", "With gaps"),
        count("sampled_runs", "Sampled"),
        count("open_runs", "Open"),
        count("labelled_runs", "Labelled"),
        share("schema_checked_rate", "Checked by schema"),
        share("argument_validity_unknown_share", "Validity unknown"),
      ],
    ),
    bars(
      {
        title: "How soon are requests acknowledged?",
        description: `Requests that took at most so many seconds. ${SINCE_START}`,
        width: 12,
        height: 12,
      },
      health("acknowledgement_seconds_bucket"),
      [text("labels", "Seconds"), count("value", "Requests")],
    ),
    table(
      { title: "What else does the server count?", description: SINCE_START, width: 12, height: 12 },
      unfiltered("health"),
      READING,
    ),
  ],
};
