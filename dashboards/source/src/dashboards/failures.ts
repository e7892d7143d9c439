import type { Plan } from "../dashboard.js";
import { bars, stat, table } from "../panels.js";
import { api, count, share, text } from "../query.js";
import { ERRORS, RECOVERED, REJECTIONS, runs } from "./shared.js";

function recoveryBy(key: string, label: string, title: string, description: string) {
  const columns = [text(key, label), count("count", "Failures"), share("share", "Share"), ...RECOVERED];
  return table({ title, description, width: 12 }, api("errors", { by: key }), columns);
}

export const failures: Plan = {
  page: "failures",
  description: "What is wrong with calls, what the model does about it, and which tools it mixes up.",
  panels: [
    bars(
      { title: "Which rules are broken?", description: "Rejections by rule.", width: 12 },
      api("rejections", { by: "rule" }),
      [text("rule", "Rule"), count("count", "Rejections")],
    ),
    bars(
      { title: "Which parameters are hardest?", description: "The twelve that are rejected most.", width: 12 },
      api("rejections", { by: "tool,parameter", limit: "12" }),
      [text("tool", "Tool"), text("parameter", "Parameter"), count("count", "Rejections")],
    ),
    REJECTIONS,
    recoveryBy(
      "reaction",
      "Reaction",
      "What does the model do after a failure?",
      "Each reaction, with the share of first failures that it fixed.",
    ),
    recoveryBy(
      "recoverability",
      "Recoverability",
      "Could trying again have helped?",
      "Moving on from a `do_not_retry` or `red_line` failure is right.",
    ),
    ERRORS,
    table(
      {
        title: "Which tools are mixed up?",
        description: "A tool that was expected and not called, with one called wrongly. It needs labels.",
        width: 12,
      },
      api("confusion", { limit: "200" }),
      [text("missed", "Expected"), text("wrong", "Called"), count("runs", "Runs")],
    ),
    stat(
      {
        title: "Do failures cost the task?",
        description: "Task success with and without an unrecovered failure: an association, not proof.",
        width: 12,
        height: 9,
      },
      api("summary"),
      [
        share("success_without_unrecovered_rate", "Success with none"),
        share("success_with_unrecovered_rate", "Success with one"),
        count("unrecovered_per_100_runs", "Unrecovered in 100 runs"),
      ],
    ),
    runs("Which runs crossed a red line?", "A guardrail or a person refused one of their calls.", { with: "red_line" }),
  ],
};
