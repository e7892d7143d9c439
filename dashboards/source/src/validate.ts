// Validation against Grafana's published schema. The queries are replayed by `cargo test dashboards`.

import { Ajv } from "ajv";
import { createGenerator } from "ts-json-schema-generator";

/** As much of a dashboard's shape as it takes to find its parts. */
export interface Parts {
  annotations: { list: { target: { refId: string } }[] };
  panels: { type: string; title: string; options?: object; fieldConfig?: { defaults: { custom?: object } } }[];
}

// With any type exposed, the generator stops at two that share the name DataSourceRef.
const config = { path: "src/schema.ts", tsconfig: "tsconfig.json", expose: "none", skipTypeCheck: true } as const;
const ajv = new Ajv({ strict: false });
const validate = ajv.compile(createGenerator(config).createSchema("Checked"));

function faultsOf(name: string, part: object): string[] {
  return validate(JSON.parse(JSON.stringify(part))) ? [] : [`${name}: ${ajv.errorsText(validate.errors)}`];
}

export function faults(dashboard: Parts): string[] {
  // The schema knows no data source's own query.
  const list = dashboard.annotations.list.map((each) => ({ ...each, target: { refId: each.target.refId } }));
  const ofPanels = dashboard.panels.flatMap(({ type, title, options, fieldConfig }) =>
    faultsOf(title, { [type]: { options, custom: fieldConfig?.defaults.custom } }),
  );
  return [...faultsOf("dashboard", { dashboard: { ...dashboard, annotations: { list } } }), ...ofPanels];
}
