// The types of Grafana's published schema that `validate.ts` turns into JSON Schema.

import type { Dashboard as Published } from "@grafana/schema";
import type * as BarGauge from "@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen";
import type * as Stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as Table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as TimeSeries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** A dashboard leaves its panels' options open, so they are checked beside it, by the panel's type. */
export interface Checked {
  dashboard?: Published;
  bargauge?: { options: Partial<BarGauge.Options> };
  stat?: { options: Partial<Stat.Options> };
  table?: { options: Partial<Table.Options> };
  timeseries?: { options: Partial<TimeSeries.Options>; custom: TimeSeries.FieldConfig };
  /** Grafana publishes no options for it. */
  traces?: Record<string, never>;
}
