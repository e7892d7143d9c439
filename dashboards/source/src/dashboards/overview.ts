import type { Plan } from "../dashboard.js";
import { lines, table } from "../panels.js";
import { api, count, text, time } from "../query.js";
import { ADVICE, FOUR, headline, NARROW, TOOL, TOOLS, trend } from "./shared.js";

export const overview: Plan = {
  page: "overview",
  description: "What got worse, the four numbers, how they move, and what to fix next.",
  panels: [
    table(
      {
        title: "Did anything get worse?",
        description: "What began in this time range and is still worse, the most harmful first.",
        width: 24,
        height: 6,
      },
      api("regressions", { limit: "25" }),
      [
        text("text", "Regression", { "custom.minWidth": 480 }),
        text("team", "Team", NARROW),
        text("environment", "Environment"),
        text("service", "Service"),
        TOOL,
        time("since", "Since", { "custom.width": 180 }),
        text("cause", "Cause"),
        count("calls_affected", "Calls", NARROW),
      ],
    ),
    ...FOUR.map((rate) => headline(rate, 6)),
    ...FOUR.map((rate) => trend(rate, 6)),
    ADVICE,
    TOOLS,
    lines(
      { title: "How much work is there?", description: "Runs, calls and failed calls in each step.", width: 12 },
      api("timeseries"),
      [count("runs", "Runs"), count("calls", "Calls"), count("failures", "Failures")],
    ),
    table(
      {
        title: "What changed, and when?",
        description: "Versions, models, system prompts and tool definitions that came into use.",
        width: 12,
        height: 8,
      },
      api("changes"),
      [time("time", "Time", { "custom.width": 180 }), text("text", "Change")],
    ),
  ],
};
