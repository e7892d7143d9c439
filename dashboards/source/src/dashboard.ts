// What all dashboards share: variables, annotations, links and layout.

import type { Panel } from "./panels.js";
import {
  API,
  api,
  type Column,
  DIMENSIONS,
  type Dimension,
  filters,
  query,
  type Source,
  text,
  time,
  unfiltered,
} from "./query.js";

const TAG = "callgauge";
const COLUMNS = 24;
const ON_TIME_CHANGE = 2;

/** The API reads it as no filter, which also keeps the runs that have no value. */
export const ALL = { includeAll: true, allValue: "*", current: { text: "All", value: "$__all" } };

export type Page = "overview" | "tools" | "tool" | "failures" | "compare" | "run" | "collector";

export function uid(page: Page): string {
  return `${TAG}-${page}`;
}

/** A field option that leads to a dashboard with the same time range and filters, and with these variables set. */
export function linkTo(page: Page, title: string, variables: Record<string, string>) {
  const kept = DIMENSIONS.filter((name) => !(name in variables)).map((name) => `\${${name}:queryparam}`);
  const set = Object.entries(variables).map(([name, value]) => `var-${name}=${value}`);
  return { title, url: `/d/${uid(page)}?${["${__url_time_range}", ...kept, ...set].join("&")}` };
}

/** In a link, the value of the clicked row in the column with this label. */
export function cell(label: string): string {
  return `\${__data.fields["${label}"]:percentencode}`;
}

/** A variable whose values are one column of an endpoint. */
export function choice(name: string, label: string, source: Source, column: Column = text("value", "value")) {
  const infinityQuery = query(source, [column]);
  return {
    type: "query",
    name,
    label,
    datasource: API,
    query: { refId: "variable", queryType: "infinity", infinityQuery },
    refresh: ON_TIME_CHANGE,
  };
}

export function oneOf(name: string, label: string, values: [string, ...string[]]) {
  return { type: "custom", name, label, query: values.join(","), current: { text: values[0], value: values[0] } };
}

export function textbox(name: string, label: string) {
  return { type: "textbox", name, label, query: "", current: { text: "", value: "" } };
}

/** The environment narrows the services on offer, and both narrow the rest. */
function filterVariable(name: Dimension, place: number) {
  const source = unfiltered(`values/${name}`, { ...filters(DIMENSIONS.slice(0, Math.min(place, 2))), limit: "10000" });
  return { ...choice(name, name.charAt(0).toUpperCase() + name.slice(1), source), multi: true, ...ALL };
}

const ANNOTATIONS = [
  ["version", "Versions", "purple"],
  ["model", "Models", "orange"],
  ["prompt", "Prompts", "green"],
  ["definition", "Tool definitions", "yellow"],
] as const;

function annotation([kind, name, iconColor]: (typeof ANNOTATIONS)[number]) {
  const target = query(api("changes", { kind }), [time("time", "time"), text("text", "text")]);
  return { name, iconColor, enable: true, datasource: API, target };
}

/** Left to right, then downwards. */
function layOut(panels: Panel[]) {
  let [x, y, bottom] = [0, 0, 0];
  return panels.map(({ title, description, width, height, body }, place) => {
    if (x + width > COLUMNS) [x, y] = [0, bottom];
    const gridPos = { x, y, w: width, h: height };
    [x, bottom] = [x + width, Math.max(bottom, y + height)];
    return { id: place + 1, title, description, gridPos, ...body };
  });
}

const OTHER_DASHBOARDS = {
  type: "dashboards",
  title: TAG,
  tags: [TAG],
  asDropdown: false,
  includeVars: true,
  keepTime: true,
  targetBlank: false,
  icon: "dashboard",
  tooltip: "",
};

export interface Plan {
  page: Page;
  title: string;
  description: string;
  /** Beside the filters. */
  variables?: object[];
  panels: Panel[];
}

export function dashboard({ page, title, description, variables = [], panels }: Plan) {
  const showsTime = panels.some(({ body }) => body.type === "timeseries");
  return {
    uid: uid(page),
    title,
    description,
    tags: [TAG],
    schemaVersion: 42,
    time: { from: "now-7d", to: "now" },
    graphTooltip: 1,
    links: [OTHER_DASHBOARDS],
    templating: { list: [...DIMENSIONS.map(filterVariable), ...variables] },
    annotations: { list: showsTime ? ANNOTATIONS.map(annotation) : [] },
    panels: layOut(panels),
  };
}
