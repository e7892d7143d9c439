"""What the reading and bucket parts time. To time something else, add a line here.

In a line, `{run}` and `{trace}` are ids from the store, `{last_hour}` is when its last hour began, `{range}` is a time
range over nearly all of it that was not asked before, and `{folder}` is an empty folder.
"""

TRACE_BY_ID = "sql \"SELECT * FROM spans WHERE trace_id = '{trace}'\""
COMPARE = "compare --baseline \"version = '1.0.0'\" --candidate \"version = '2.0.0'\""

COMMANDS = [
    "report",
    "report --by version --format json",
    "report --since {last_hour}",
    "report --format html",
    "rejections",
    "advise",
    "regressions",
    "audit",
    "doctor",
    "show {run}",
    TRACE_BY_ID,
    COMPARE,
    "check --min recovery=0.1",
    "check --sequences 0 --save-baseline {folder}/baseline.json",
    "label --template --sample 100",
    "export {folder}",
    "export --fault-profile -",
]

ENDPOINTS = [
    "/api/v1/summary?{range}",
    "/api/v1/summary?from={last_hour}",
    "/api/v1/timeseries?{range}",
    "/api/v1/tools?{range}",
    "/api/v1/timeseries?{range}&by=tool&limit=10",
    "/api/v1/percentiles/duration_ms?{range}&by=tool",
    "/api/v1/compare?{range}&baseline=1.0.0&candidate=2.0.0",
    "/api/v1/alerts?from={last_hour}",
    "/api/v1/regressions",
    "/api/v1/health",
    "/api/v2/traces/{trace}",
    "/api/v1/rejections?{range}",
    "/api/v1/errors?{range}",
    "/api/v1/confusion?{range}",
    "/api/v1/advice?{range}",
    "/api/v1/changes?{range}",
    "/api/v1/runs?{range}",
    "/api/v1/runs/{run}",
    "/api/v1/values/tool?{range}",
    "/api/v1/report?{range}",
    "/?{range}",
    "/runs?{range}",
    "/run?id={run}",
]

# Held against DuckDB's baseline.sql.
OVERVIEW = [
    *(f"/api/v1/{panel}?{{range}}" for panel in ("summary", "tools", "timeseries", "changes", "advice")),
    "report",
]

# Run in callgauge and in DuckDB alike.
QUERIES = {
    "filter": "SELECT count(*) AS n FROM calls WHERE outcome = 'error' AND duration_ms > 100",
    "by tool": "SELECT tool, model, count(*) AS n, avg(duration_ms) AS ms FROM calls GROUP BY tool, model",
    "by day": "SELECT date_trunc('day', time) AS day, outcome, count(*) AS n FROM calls GROUP BY 1, 2",
    "by run": "SELECT run_id, count(*) AS n FROM calls GROUP BY run_id ORDER BY n DESC, run_id LIMIT 10",
    "distinct": "SELECT tool, count(DISTINCT arguments_hash) AS n FROM calls GROUP BY tool",
    "join": "SELECT c.tool, r.success, count(*) AS n FROM calls c JOIN runs r ON c.run_id = r.run_id GROUP BY 1, 2",
}
