// What all dashboards share: variables, annotations, links and layout.

import type { Panel } from "./panels.js";
import {
  API,
  api,
  DIMENSIONS,
  type Dimension,
  filters,
  type Parameters,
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

const TITLES = {
  overview: "Overview",
  tools: "Tools",
  tool: "One tool",
  failures: "Rejections and recovery",
  compare: "Compare",
  run: "One run",
  collector: "Collector",
};

export type Page = keyof typeof TITLES;

export function uid(page: Page): string {
  return `${TAG}-${page}`;
}

/** Grafana keeps the last value of a variable that a link leaves out, so a link clears those that narrow its page. */
const CLEARED: Partial<Record<Page, Parameters>> = { run: { with: "All", parameter: "", run: "" } };

/** A link to a dashboard with the same time range and filters. It sets these variables, and keeps those in `kept`. */
export function linkTo(page: Page, title: string, variables: Parameters = {}, kept: string[] = []) {
  const same = [...DIMENSIONS, ...kept].filter((name) => !(name in variables));
  const set = Object.entries({ ...CLEARED[page], ...variables }).filter(([name]) => !same.includes(name));
  const parts = [...same.map((name) => `\${${name}:queryparam}`), ...set.map(([name, to]) => `var-${name}=${to}`)];
  return { title, url: `/d/${uid(page)}?${["${__url_time_range}", ...parts].join("&")}` };
}

/** In a link, the value of the clicked row in the column with this label. */
export function cell(label: string): string {
  return `\${__data.fields["${label}"]:percentencode}`;
}

/**
 * A variable whose values are one column of an endpoint. Infinity fails on an answer with no rows, and Grafana then keeps
 * the old value. So such an answer gets one row with the value `otherwise`, which `regex` drops if it is empty.
 * Any other answer passes through the jq program `order`.
 */
export function choice(
  name: string,
  label: string,
  source: Source,
  { key = "value", otherwise = "", order = "." } = {},
) {
  const infinityQuery = {
    ...query(source, [text(key, key)]),
    parser: "jq-backend",
    root_selector: `if length == 0 then ${JSON.stringify([{ [key]: otherwise }])} else ${order} end`,
  };
  return {
    type: "query",
    name,
    label,
    datasource: API,
    query: { refId: "variable", queryType: "infinity", infinityQuery },
    regex: "/.+/",
    refresh: ON_TIME_CHANGE,
  };
}

export function oneOf(name: string, label: string, values: [string, ...string[]]) {
  return { type: "custom", name, label, query: values.join(","), current: { text: values[0], value: values[0] } };
}

export function textbox(name: string, label: string) {
  return { type: "textbox", name, label, query: "", current: { text: "", value: "" } };
}

/** The team narrows the environments on offer, those narrow the services, and all three narrow the rest. */
function filterVariable(name: Dimension, place: number) {
  const source = unfiltered(`values/${name}`, { ...filters(DIMENSIONS.slice(0, Math.min(place, 3))), limit: "10000" });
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

function navigation([page, title]: [string, string]) {
  const look = { type: "link", icon: "dashboard", tooltip: "", tags: [], asDropdown: false, targetBlank: false };
  return { ...linkTo(page as Page, title), ...look, includeVars: false, keepTime: false };
}

export interface Plan {
  page: Page;
  description: string;
  /** Beside the filters. */
  variables?: object[];
  panels: Panel[];
}

export function dashboard({ page, description, variables = [], panels }: Plan) {
  const showsTime = panels.some(({ body }) => body.type === "timeseries");
  return {
    uid: uid(page),
    title: TITLES[page],
    description,
    tags: [TAG],
    schemaVersion: 42,
    time: { from: "now-7d", to: "now" },
    graphTooltip: 1,
    links: Object.entries(TITLES)
      .filter(([other]) => other !== page)
      .map(navigation),
    templating: { list: [...DIMENSIONS.map(filterVariable), ...variables] },
    annotations: { list: showsTime ? ANNOTATIONS.map(annotation) : [] },
    panels: layOut(panels),
  };
}
