import type { Plan } from "../dashboard.js";
import { lines, table } from "../panels.js";
import { api, count, text, time } from "../query.js";
import { ADVICE, FOUR, headline, TOOLS, trend } from "./shared.js";

export const overview: Plan = {
  page: "overview",
  title: "Overview",
  description: "The four numbers, how they move, and what to fix next.",
  panels: [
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
