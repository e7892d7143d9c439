// Queries of the HTTP API, as the Infinity data source takes them.

export const API = { type: "yesoreyeram-infinity-datasource", uid: "callgauge" };
export const TRACES = { type: "tempo", uid: "callgauge-traces" };

export const DIMENSIONS = ["team", "environment", "service", "agent", "model", "version", "tool"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export type Parameters = Record<string, string>;

/** A column of an endpoint's rows, and how it is shown. */
export interface Column {
  key: string;
  label: string;
  type: "string" | "number" | "boolean" | "timestamp_epoch";
  /** Grafana's field options, by their ids. */
  look: Record<string, unknown>;
}

function column(type: Column["type"], usual: Column["look"] = {}) {
  return (key: string, label: string, look: Column["look"] = {}): Column => ({
    key,
    label,
    type,
    look: { ...usual, ...look },
  });
}

export const text = column("string");
export const flag = column("boolean");
export const time = column("timestamp_epoch");
export const count = column("number", { unit: "short" });
export const share = column("number", { unit: "percentunit", decimals: 1 });
export const millis = column("number", { unit: "ms" });
export const bytes = column("number", { unit: "bytes" });

/** Where rows come from. */
export interface Source {
  path: string;
  parameters: Parameters;
}

/** The dashboard's time range, and the variables of these dimensions. */
export function filters(dimensions: readonly Dimension[] = DIMENSIONS): Parameters {
  return {
    from: "${__from}",
    to: "${__to}",
    ...Object.fromEntries(dimensions.map((name) => [name, `\${${name}:doublequote}`])),
  };
}

/** An endpoint with only these parameters. */
export function unfiltered(endpoint: string, parameters: Parameters = {}): Source {
  return { path: `/api/v1/${endpoint}`, parameters };
}

/** An endpoint under the dashboard's time range and variables. */
export function api(endpoint: string, parameters: Parameters = {}): Source {
  return unfiltered(endpoint, { ...filters(), ...parameters });
}

export function query({ path, parameters }: Source, columns: Column[], format: "table" | "timeseries" = "table") {
  return {
    refId: "A",
    datasource: API,
    type: "json",
    source: "url",
    parser: "backend",
    format,
    url: path,
    url_options: { method: "GET", params: Object.entries(parameters).map(([key, value]) => ({ key, value })) },
    root_selector: "",
    columns: columns.map(({ key, label, type }) => ({ selector: key, text: label, type })),
  };
}
