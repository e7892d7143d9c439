-- Each statement must give the same rows in the same order on a cluster as on one machine.

-- Every row of every table.
SELECT * FROM calls ORDER BY run_id, seq;
SELECT * FROM runs ORDER BY run_id;
SELECT * FROM rejections ORDER BY run_id, seq, parameter, rule, layer;
SELECT run_id, seq, signal, parameter, amount FROM signals ORDER BY 1, 2, 3, 4, 5;
SELECT * FROM spans ORDER BY trace_id, span_id;
SELECT run_id FROM runs WHERE run_time < '1999-01-01';
SELECT count(*) FROM calls;

-- Functions, ours and DataFusion's.
SELECT role, dialect, map_extract(attributes, 'service.version')[1] AS version, count(*) FROM spans GROUP BY ALL ORDER BY 1, 2, 3;
SELECT count(*), hash_of('user-42') FROM runs WHERE principal IS DISTINCT FROM hash_of('user-42');
SELECT hash_of(tool), count(*) FROM calls GROUP BY 1 ORDER BY 1;
SELECT try_cast(error_code AS int), tool ILIKE 'GET\_%', seq IN (1, 2, 3, 5, NULL), count(*) FROM calls GROUP BY ALL ORDER BY 1, 2, 3;
SELECT run_id, first_value(error_class ORDER BY seq) IGNORE NULLS, last_value(tool ORDER BY seq) FROM calls GROUP BY 1 ORDER BY 1;
SELECT run_id, array_agg(tool ORDER BY seq), array_agg(seq ORDER BY seq DESC), string_agg(tool, '>' ORDER BY seq DESC) FROM calls GROUP BY 1 ORDER BY 1;
SELECT run_id, array_to_string(array_agg(tool ORDER BY seq), ' ') AS path FROM calls GROUP BY 1 ORDER BY 1;
SELECT key, count(*) FROM (SELECT unnest(map_keys(attributes)) AS key FROM spans) GROUP BY 1 ORDER BY 1;

-- Groups, windows and limits.
SELECT tool, count(DISTINCT run_id), count(*) FILTER (WHERE outcome = 'error'), median(seq) FROM calls GROUP BY 1 ORDER BY 1;
SELECT DISTINCT ON (run_id) run_id, tool FROM calls ORDER BY run_id, seq DESC;
SELECT run_id, max(time) FROM calls GROUP BY 1 ORDER BY 2 DESC LIMIT 5;
SELECT count(*) FROM (SELECT DISTINCT run_key FROM calls LIMIT 100);
SELECT run_id, seq, count(*) OVER (PARTITION BY tool, run_id) FROM calls WHERE tool = 'get_order' ORDER BY 1, 2;
SELECT version, tool, sum(seq) FROM calls GROUP BY ROLLUP (version, tool) ORDER BY 1, 2;
SELECT run_id, seq, lag(error_class) IGNORE NULLS OVER (PARTITION BY run_id ORDER BY seq) FROM calls ORDER BY 1, 2;
SELECT run_id, sum(calls) OVER (ORDER BY run_id ROWS 2 PRECEDING) FROM runs ORDER BY 1 LIMIT 20 OFFSET 300;
SELECT count(*), count(seq) FROM (SELECT seq FROM calls WHERE outcome = 'ok' LIMIT 1000);

-- Joins. Those that report unmatched rows would go wrong where a task sees only a share of one side.
SELECT c.tool, r.success, count(*) FROM calls c JOIN runs r USING (run_key) GROUP BY ALL ORDER BY 1, 2;
SELECT t.tool, count(c.seq) FROM tools t LEFT JOIN calls c ON c.tool = t.tool AND c.seq > 6 GROUP BY 1 ORDER BY 1;
SELECT count(*), count(r.run_id), count(j.run_id) FROM runs r FULL JOIN rejections j ON r.run_id = j.run_id;
SELECT n, count(r.run_id), count(*) FROM (VALUES (3), (7), (99)) v(n) LEFT JOIN runs r ON r.calls > n GROUP BY 1 ORDER BY 1;
SELECT count(*), count(j.seq), count(r.calls) FROM rejections j FULL JOIN runs r ON j.seq > r.calls + 1;
SELECT count(*) FROM rejections j WHERE NOT EXISTS (SELECT 1 FROM calls c WHERE c.time > j.time + INTERVAL '4 days');
SELECT count(*) FROM runs WHERE run_id NOT IN (SELECT run_id FROM rejections);
SELECT tool, count(*), (SELECT max(calls) FROM runs) FROM calls WHERE seq > (SELECT avg(seq) FROM calls) GROUP BY 1 ORDER BY 1;
SELECT value, sum(calls) FROM generate_series(1, 3), runs GROUP BY 1 ORDER BY 1;

-- Sets.
SELECT count(*), sum(n) FROM (SELECT seq AS n FROM calls UNION ALL SELECT 1 UNION ALL SELECT value FROM range(5));
WITH RECURSIVE t(n) AS (SELECT max(seq) FROM calls UNION ALL SELECT n + 1 FROM t WHERE n < 10) SELECT * FROM t ORDER BY 1;
SELECT error_class FROM calls INTERSECT SELECT error_class FROM signals ORDER BY 1;
SELECT run_id FROM calls EXCEPT SELECT run_id FROM rejections ORDER BY 1;
