// The kinds of panel. A panel's title is the question that it answers.

import { API, type Column, query, type Source, share, TRACES, text, time } from "./query.js";

export interface About {
  title: string;
  description: string;
  /** Of 24. */
  width: number;
  height?: number;
}

export interface Panel extends About {
  height: number;
  body: { type: string } & Record<string, unknown>;
}

/** Fields reach a panel in alphabetical order. */
function inOrder(columns: Column[]) {
  const indexByName = Object.fromEntries(columns.map(({ label }, place) => [label, place]));
  return [{ id: "organize", options: { indexByName } }];
}

function fieldConfig(columns: Column[], defaults: object) {
  const overrides = columns
    .filter(({ look }) => Object.keys(look).length > 0)
    .map(({ label, look }) => ({
      matcher: { id: "byName", options: label },
      properties: Object.entries(look).map(([id, value]) => ({ id, value })),
    }));
  return { defaults, overrides };
}

function ofRows(type: string, source: Source, columns: Column[], defaults: object, options: object) {
  return {
    type,
    datasource: API,
    targets: [query(source, columns)],
    transformations: inOrder(columns),
    fieldConfig: fieldConfig(columns, defaults),
    options,
  };
}

export function fixed(fixedColor: string) {
  return { mode: "fixed", fixedColor };
}

export function table(about: About, source: Source, columns: Column[]): Panel {
  const body = ofRows("table", source, columns, {}, { showHeader: true, cellHeight: "sm" });
  return { height: 9, ...about, body };
}

function bigNumbers(about: About, source: Source, columns: Column[], calc: string, noValue: string): Panel {
  const options = {
    reduceOptions: { calcs: [calc] },
    textMode: "value_and_name",
    graphMode: "none",
    colorMode: "value",
  };
  return { height: 5, ...about, body: ofRows("stat", source, columns, { noValue, color: fixed("text") }, options) };
}

/** The columns of one row. A null rate must not read as 0%. */
export function stat(about: About, source: Source, columns: Column[]): Panel {
  return bigNumbers(about, source, columns, "lastNotNull", "unknown");
}

/** A column's sum over all rows. */
export function total(about: About, source: Source, column: Column): Panel {
  return bigNumbers(about, source, [column], "sum", "0");
}

/** A bar a row, named by its text columns. */
export function bars(about: About, source: Source, columns: Column[]): Panel {
  const options = {
    reduceOptions: { calcs: [], values: true },
    orientation: "horizontal",
    displayMode: "basic",
    namePlacement: "left",
    valueMode: "text",
  };
  const defaults = { min: 0, noValue: "none", color: fixed("blue") };
  return { height: 9, ...about, body: ofRows("bargauge", source, columns, defaults, options) };
}

const TIME = time("time", "Time");
// A step with no run has no row, so the points show where there is data.
const LINES = { drawStyle: "line", showPoints: "always", pointSize: 4, lineWidth: 2 };

function overTime(about: About, source: Source, columns: Column[], config: object, showLegend = true): Panel {
  const body = {
    type: "timeseries",
    datasource: API,
    targets: [query(source, [TIME, ...columns], "timeseries")],
    fieldConfig: config,
    options: {
      legend: { showLegend, displayMode: "list", placement: "bottom", calcs: [] },
      tooltip: { mode: "multi", sort: "desc" },
    },
  };
  return { height: 8, ...about, body };
}

/** A line a column. */
export function lines(about: About, source: Source, columns: Column[]): Panel {
  return overTime(about, source, columns, fieldConfig(columns, { min: 0, custom: LINES }));
}

/** A line for each group of the source's `by`. */
export function linesByGroup(about: About, source: Source, value: Column): Panel {
  const defaults = { ...value.look, displayName: "${__field.labels.group}", custom: LINES };
  return overTime(about, source, [text("group", "group"), value], fieldConfig([], defaults));
}

/** A rate, with its 95% interval as a band. */
export function band(about: About, source: Source, rate: string): Panel {
  const edge = { "custom.lineWidth": 0, "custom.showPoints": "never" };
  const columns = [
    share(`${rate}_rate`, "Rate"),
    share(`${rate}_low`, "Low", edge),
    share(`${rate}_high`, "High", { ...edge, "custom.fillBelowTo": "Low", "custom.fillOpacity": 15 }),
  ];
  return overTime(about, source, columns, fieldConfig(columns, { max: 1, color: fixed("blue"), custom: LINES }), false);
}

export function trace(about: About, id: string): Panel {
  const targets = [{ refId: "A", datasource: TRACES, queryType: "traceql", query: id }];
  return { height: 18, ...about, body: { type: "traces", datasource: TRACES, targets } };
}
