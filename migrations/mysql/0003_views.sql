-- Before this, campanile fills in the `summary` of what release 0.1.0 stored.

-- The views named `campanile_internal_…` serve the others, and may change with any release.
-- MySQL refuses a column of a view as the argument of JSON_TABLE, unless a function such as COALESCE wraps it.

-- One row that is damaged, or holds JSON that the server refuses, must not fail a whole query.
CREATE OR REPLACE VIEW campanile_internal_records AS
SELECT CONVERT(SUBSTRING_INDEX(id, ':', 1) USING utf8mb4) COLLATE utf8mb4_bin AS namespace,
       SUBSTR(id, INSTR(id, ':') + 1, 1) AS space,
       CONVERT(SUBSTR(id, INSTR(id, ':') + 3) USING utf8mb4) COLLATE utf8mb4_bin AS record_key,
       id, flags, at, LENGTH(summary) > 0 AS has_summary,
       IF(JSON_VALID(CONVERT(spec USING utf8mb4)), CONVERT(spec USING utf8mb4), NULL) AS spec,
       IF(JSON_VALID(CONVERT(summary USING utf8mb4)), CONVERT(summary USING utf8mb4), NULL) AS summary
FROM campanile_records;

-- The pauses that hold now, of a group, of kind/NAME or, where there is neither, of a whole namespace.
CREATE OR REPLACE VIEW campanile_internal_pauses AS
SELECT r.id AS settings_id, pause.group_name
FROM campanile_internal_records r, JSON_TABLE(COALESCE(r.summary), '$.pauses[*]' COLUMNS (
    group_name VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[0]',
    ends BIGINT PATH '$[1]'
)) pause
WHERE pause.ends > TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6));

CREATE OR REPLACE VIEW campanile_internal_batch_pauses AS
SELECT r.id AS settings_id, pause.batch
FROM campanile_internal_records r, JSON_TABLE(COALESCE(r.summary), '$.batch_pauses[*]' COLUMNS (
    batch VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[0]',
    ends BIGINT PATH '$[1]'
)) pause
WHERE pause.ends > TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6));

-- A run is [job, number, position, scheduled, started, ended, {what differs from its page}].
-- Its number and its instants are counted back from the page's.
CREATE OR REPLACE VIEW campanile_internal_history AS
SELECT CONVERT(h.namespace USING utf8mb4) COLLATE utf8mb4_bin AS namespace,
       CONCAT(run.job_key, '@', h.at - run.number) AS run_id,
       run.job_key,
       NULLIF(COALESCE(run.own_kind, run.kind), '') AS kind,
       NULLIF(COALESCE(run.own_trigger, run.page_trigger), '') AS other_trigger,
       COALESCE(run.own_cause, run.cause) AS cause,
       COALESCE(run.own_outcome, run.outcome) AS outcome,
       COALESCE(run.own_attempt, run.attempt) AS attempt,
       NULLIF(COALESCE(run.own_node, run.node), '') AS node,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (h.at - run.scheduled) MICROSECOND AS scheduled_at,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (h.at - run.started) MICROSECOND AS started_at,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (h.at - run.ended) MICROSECOND AS ended_at,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (h.at) MICROSECOND AS recorded_at,
       run.error,
       h.ended_at AS page_ended_at
FROM campanile_history h, JSON_TABLE(
    IF(JSON_VALID(CONVERT(h.summary USING utf8mb4)), CONVERT(h.summary USING utf8mb4), NULL), '$' COLUMNS (
    kind VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.kind',
    page_trigger VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.trigger',
    cause VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.cause',
    outcome VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.outcome',
    attempt BIGINT PATH '$.attempt',
    node VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.node',
    NESTED PATH '$.runs[*]' COLUMNS (
        job_key VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[0]',
        number BIGINT PATH '$[1]',
        scheduled BIGINT PATH '$[3]',
        started BIGINT PATH '$[4]',
        ended BIGINT PATH '$[5]',
        own_kind VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].kind',
        own_trigger VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].trigger',
        own_cause VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].cause',
        own_outcome VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].outcome',
        own_attempt BIGINT PATH '$[6].attempt',
        own_node VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].node',
        error TEXT CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6].error'
    )
)) run;

-- In three parts, so that a condition on `outcome` rules out whole parts, and one on `ended_at`
-- reaches the index of the first.
CREATE OR REPLACE VIEW campanile_runs AS
SELECT namespace, run_id, job_key, kind,
       IF(cause IN ('schedule', 'backfill'), COALESCE(other_trigger, job_key), NULL) AS trigger_key,
       cause, outcome, attempt, node, scheduled_at, started_at, page_ended_at AS ended_at, recorded_at, error
FROM campanile_internal_history WHERE page_ended_at IS NOT NULL
UNION ALL
SELECT namespace, run_id, job_key, kind,
       IF(cause IN ('schedule', 'backfill'), COALESCE(other_trigger, job_key), NULL),
       cause, _utf8mb4'succeeded' COLLATE utf8mb4_bin, attempt, node,
       scheduled_at, started_at, ended_at, recorded_at, error
FROM campanile_internal_history WHERE page_ended_at IS NULL
UNION ALL
-- A run in progress is [number, scheduled, started, attempt, cause, start of node id, trigger].
-- Its instants are counted back from its number.
SELECT r.namespace, CONCAT(r.record_key, '@', run.number), r.record_key, job.kind,
       IF(run.cause IN ('schedule', 'backfill'), COALESCE(run.other_trigger, r.record_key), NULL),
       run.cause, _utf8mb4'running' COLLATE utf8mb4_bin, run.attempt, nodes.name,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (run.number - run.scheduled) MICROSECOND,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (run.number - run.started) MICROSECOND,
       CAST(NULL AS DATETIME(6)), CAST(NULL AS DATETIME(6)), NULL
FROM campanile_internal_records r
JOIN JSON_TABLE(COALESCE(r.summary), '$.runs[*]' COLUMNS (
    number BIGINT PATH '$[0]',
    scheduled BIGINT PATH '$[1]',
    started BIGINT PATH '$[2]',
    attempt BIGINT PATH '$[3]',
    cause VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[4]',
    node VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[5]',
    other_trigger VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$[6]'
)) run
LEFT JOIN JSON_TABLE(COALESCE(r.spec), '$' COLUMNS (
    kind VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.job.kind'
)) job ON TRUE
LEFT JOIN (
    SELECT namespace, LEFT(record_key, 8) AS node, MIN(JSON_UNQUOTE(JSON_EXTRACT(spec, '$.name'))) COLLATE utf8mb4_bin AS name
    FROM campanile_internal_records WHERE space = 'n' GROUP BY 1, 2
) nodes ON nodes.namespace = r.namespace AND nodes.node = run.node
WHERE r.has_summary;

-- Flags: 1 holds a job, 2 holds a trigger, 4 is pending, 8 is running.
CREATE OR REPLACE ALGORITHM = TEMPTABLE VIEW campanile_triggers AS
SELECT namespace, trigger_key, job_key, kind, schedule,
       IF(paused, NULL, TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (due) MICROSECOND) AS next_fire_at,
       paused
FROM (
    SELECT t.namespace, t.record_key AS trigger_key, COALESCE(link.job_key, t.record_key) AS job_key,
           JSON_UNQUOTE(JSON_EXTRACT(j.spec, '$.job.kind')) COLLATE utf8mb4_bin AS kind,
           JSON_EXTRACT(t.spec, '$.trigger.timing') AS schedule,
           COALESCE(CAST(JSON_EXTRACT(t.summary, '$.due') AS SIGNED), t.at) AS due,
           GREATEST(COALESCE(CAST(JSON_EXTRACT(t.summary, '$.trigger_paused_until') AS SIGNED), 0),
                    COALESCE(CAST(JSON_EXTRACT(j.summary, '$.job_paused_until') AS SIGNED), 0))
               > TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))
           OR (
               SELECT COUNT(*) FROM campanile_internal_pauses p
               WHERE p.settings_id = CAST(CONCAT(t.namespace, ':z:settings') AS BINARY)
               AND (p.group_name IS NULL OR p.group_name IN (
                   CONCAT('kind/', JSON_UNQUOTE(JSON_EXTRACT(j.spec, '$.job.kind'))) COLLATE utf8mb4_bin,
                   IF(INSTR(t.record_key, '/'), SUBSTRING_INDEX(t.record_key, '/', 1), 'default'),
                   IF(INSTR(COALESCE(link.job_key, t.record_key), '/'), SUBSTRING_INDEX(COALESCE(link.job_key, t.record_key), '/', 1), 'default')))
           ) > 0 AS paused
    FROM campanile_internal_records t
    LEFT JOIN JSON_TABLE(COALESCE(t.spec), '$' COLUMNS (
        job_key VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.trigger.job'
    )) link ON TRUE
    LEFT JOIN campanile_internal_records j
        ON j.id = CAST(CONCAT(t.namespace, ':j:', COALESCE(link.job_key, t.record_key)) AS BINARY)
    WHERE t.flags & 2 <> 0
) found;

-- A view that is not merged cannot be written through.
CREATE OR REPLACE ALGORITHM = TEMPTABLE VIEW campanile_waiting_jobs AS
SELECT j.namespace, j.record_key AS job_key,
       JSON_UNQUOTE(JSON_EXTRACT(j.spec, '$.job.kind')) COLLATE utf8mb4_bin AS kind,
       JSON_EXTRACT(j.spec, '$.job.args') AS args,
       TIMESTAMP'1970-01-01 00:00:00.000000'
           + INTERVAL COALESCE(CAST(JSON_EXTRACT(j.summary, '$.due') AS SIGNED), j.at) MICROSECOND AS due_at,
       COALESCE(CAST(JSON_EXTRACT(j.summary, '$.attempt') AS SIGNED), 1) AS attempt,
       JSON_UNQUOTE(JSON_EXTRACT(j.summary, '$.error')) AS error,
       (
           SELECT COUNT(*) FROM campanile_internal_pauses p
           WHERE p.settings_id = CAST(CONCAT(j.namespace, ':z:settings') AS BINARY) AND (p.group_name IS NULL
               OR p.group_name = CONCAT('kind/', JSON_UNQUOTE(JSON_EXTRACT(j.spec, '$.job.kind'))) COLLATE utf8mb4_bin
               OR p.group_name = IF(INSTR(j.record_key, '/'), SUBSTRING_INDEX(j.record_key, '/', 1), 'default'))
       ) + (
           SELECT COUNT(*) FROM campanile_internal_batch_pauses p
           WHERE p.settings_id = CAST(CONCAT(j.namespace, ':z:settings') AS BINARY)
             AND JSON_CONTAINS(j.summary, JSON_QUOTE(p.batch), '$.batches')
       ) > 0 AS paused,
       JSON_UNQUOTE(JSON_EXTRACT(j.summary, '$.batches[0]')) COLLATE utf8mb4_bin AS batch,
       COALESCE(CAST(JSON_EXTRACT(j.summary, '$.waits_for') AS SIGNED), 0) AS waits_for
FROM campanile_internal_records j
WHERE j.flags & 13 = 5;

CREATE OR REPLACE ALGORITHM = TEMPTABLE VIEW campanile_batches AS
SELECT namespace, record_key AS batch,
       JSON_UNQUOTE(JSON_EXTRACT(summary, '$.state')) COLLATE utf8mb4_bin AS state,
       CAST(JSON_EXTRACT(summary, '$.members[0]') AS SIGNED) AS unfinished,
       CAST(JSON_EXTRACT(summary, '$.members[1]') AS SIGNED) AS succeeded,
       CAST(JSON_EXTRACT(summary, '$.members[2]') AS SIGNED) AS dead,
       CAST(JSON_EXTRACT(summary, '$.members[3]') AS SIGNED) AS cancelled,
       JSON_UNQUOTE(JSON_EXTRACT(summary, '$.batches[0]')) COLLATE utf8mb4_bin AS part_of,
       TIMESTAMP'1970-01-01 00:00:00.000000'
           + INTERVAL CAST(JSON_EXTRACT(spec, '$.created') AS SIGNED) MICROSECOND AS created_at,
       TIMESTAMP'1970-01-01 00:00:00.000000'
           + INTERVAL CAST(JSON_EXTRACT(spec, '$.ended[1]') AS SIGNED) MICROSECOND AS ended_at
FROM campanile_internal_records
WHERE space = 'g';

CREATE OR REPLACE ALGORITHM = TEMPTABLE VIEW campanile_steps AS
SELECT r.namespace, step.root_key,
       TIMESTAMP'1970-01-01 00:00:00.000000' + INTERVAL (step.scheduled) MICROSECOND AS scheduled_at,
       step.job_key, step.state
FROM campanile_internal_records r
JOIN JSON_TABLE(COALESCE(r.spec), '$' COLUMNS (
    root_key VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.steps[0].step.job',
    scheduled BIGINT PATH '$.fire.scheduled',
    NESTED PATH '$.steps[*]' COLUMNS (
        job_key VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.step.job',
        state VARCHAR(255) CHARSET utf8mb4 COLLATE utf8mb4_bin PATH '$.state'
    )
)) step
WHERE r.space = 'f';

CREATE OR REPLACE ALGORITHM = TEMPTABLE VIEW campanile_dead_letters AS
SELECT namespace, record_key AS run_id,
       LEFT(record_key, CHAR_LENGTH(record_key) - CHAR_LENGTH(SUBSTRING_INDEX(record_key, '@', -1)) - 1) AS job_key,
       JSON_UNQUOTE(JSON_EXTRACT(spec, '$.spec.kind')) COLLATE utf8mb4_bin AS kind,
       COALESCE(JSON_EXTRACT(summary, '$.args'), JSON_EXTRACT(spec, '$.spec.args')) AS args,
       TIMESTAMP'1970-01-01 00:00:00.000000'
           + INTERVAL CAST(JSON_EXTRACT(spec, '$.fire.scheduled') AS SIGNED) MICROSECOND AS scheduled_at,
       TIMESTAMP'1970-01-01 00:00:00.000000'
           + INTERVAL CAST(JSON_EXTRACT(spec, '$.at') AS SIGNED) MICROSECOND AS died_at,
       CAST(JSON_EXTRACT(spec, '$.fire.attempt') AS SIGNED) AS attempts,
       JSON_UNQUOTE(JSON_EXTRACT(spec, CONCAT('$.fire.errors[', GREATEST(JSON_LENGTH(spec, '$.fire.errors') - 1, 0), ']'))) AS error
FROM campanile_internal_records
WHERE space = 'd';

INSERT INTO campanile_migrations (version, requires) VALUES (3, 2);
