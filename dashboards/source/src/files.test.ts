import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { DASHBOARDS, FILES } from "./files.js";
import { faults } from "./validate.js";

function read(name: string): string {
  return readFileSync(`${DASHBOARDS}/${name}`, "utf8");
}

test("the provisioned files are what the source gives", () => {
  for (const [path, text] of FILES) assert.ok(readFileSync(path, "utf8") === text, `${path} is stale: npm run write`);
});

test("every dashboard fits Grafana's schema", () => {
  const names = readdirSync(DASHBOARDS);
  assert.equal(names.length, FILES.size - 1);
  for (const name of names) assert.deepEqual(faults(JSON.parse(read(name))), [], name);
});

test("a fault in a dashboard is found", () => {
  const planted = [
    ['"schemaVersion": 42,', ""],
    ['"graphTooltip"', '"graphTooltp"'],
    ['"gridPos": {"x": 0', '"gridPos": {"x": "0"'],
    ['"type": "query"', '"type": "lookup"'],
    ['"type": "stat"', '"type": "stats"'],
    ['"textMode": "value_and_name"', '"textMode": "both"'],
    ['"drawStyle": "line"', '"drawStyle": "curve"'],
    ['"iconColor"', '"iconColour"'],
  ] as const;
  for (const [right, wrong] of planted) {
    assert.notDeepEqual(faults(JSON.parse(read("overview.json").replace(right, wrong))), [], wrong);
  }
});
