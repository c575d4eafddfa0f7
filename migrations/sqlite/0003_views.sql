-- Before this, campanile fills in the `summary` of what release 0.1.0 stored.

-- The views named `campanile_internal_…` serve the others, and may change with any release.

-- One row that is damaged must not fail a whole query.
CREATE VIEW campanile_internal_records AS
SELECT substr(id, 1, instr(id, ':') - 1) AS namespace,
       substr(id, instr(id, ':') + 1, 1) AS space,
       substr(id, instr(id, ':') + 3) AS key,
       id, flags, at, length(summary) > 0 AS has_summary,
       iif(json_valid(CAST(spec AS TEXT)), CAST(spec AS TEXT), NULL) AS spec,
       iif(json_valid(CAST(summary AS TEXT)), CAST(summary AS TEXT), NULL) AS summary
FROM campanile_records;

-- The pauses that hold now, of a group, of kind/NAME or, where there is neither, of a whole namespace.
CREATE VIEW campanile_internal_pauses AS
SELECT r.id AS settings_id, pause.value ->> 0 AS group_name
FROM campanile_internal_records r, json_each(r.summary, '$.pauses') pause
WHERE pause.value ->> 1 > (julianday('now') - 2440587.5) * 86400e6;

CREATE VIEW campanile_internal_batch_pauses AS
SELECT r.id AS settings_id, pause.value ->> 0 AS batch
FROM campanile_internal_records r, json_each(r.summary, '$.batch_pauses') pause
WHERE pause.value ->> 1 > (julianday('now') - 2440587.5) * 86400e6;

-- A run is [job, number, position, scheduled, started, ended, {what differs from its page}].
-- Its number and its instants are counted back from the page's.
CREATE VIEW campanile_internal_history AS
SELECT h.namespace,
       (run.value ->> 0) || '@' || (h.at - (run.value ->> 1)) AS run_id,
       run.value ->> 0 AS job_key,
       nullif(coalesce(run.value ->> '$[6].kind', page.value ->> 'kind'), '') AS kind,
       nullif(coalesce(run.value ->> '$[6].trigger', page.value ->> 'trigger'), '') AS other_trigger,
       coalesce(run.value ->> '$[6].cause', page.value ->> 'cause') AS cause,
       coalesce(run.value ->> '$[6].outcome', page.value ->> 'outcome') AS outcome,
       coalesce(run.value ->> '$[6].attempt', page.value ->> 'attempt') AS attempt,
       nullif(coalesce(run.value ->> '$[6].node', page.value ->> 'node'), '') AS node,
       h.at - (run.value ->> 3) AS scheduled,
       h.at - (run.value ->> 4) AS started,
       h.at - (run.value ->> 5) AS ended,
       datetime(h.at / 1000000, 'unixepoch') || printf('.%06d', h.at % 1000000) AS recorded_at,
       run.value ->> '$[6].error' AS error,
       h.ended_at AS page_ended_at
FROM (SELECT namespace, at, ended_at,
             iif(json_valid(CAST(summary AS TEXT)), CAST(summary AS TEXT), NULL) AS summary
      FROM campanile_history) h
CROSS JOIN json_each(json_array(json_remove(h.summary, '$.runs'))) page
CROSS JOIN json_each(h.summary, '$.runs') run;

-- In three parts, so that a condition on `outcome` rules out whole parts, and one on `ended_at`
-- reaches the index of the first.
CREATE VIEW campanile_runs AS
SELECT namespace, run_id, job_key, kind,
       CASE WHEN cause IN ('schedule', 'backfill') THEN coalesce(other_trigger, job_key) END AS trigger_key,
       cause, outcome, attempt, node,
       datetime(scheduled / 1000000, 'unixepoch') || printf('.%06d', scheduled % 1000000) AS scheduled_at,
       datetime(started / 1000000, 'unixepoch') || printf('.%06d', started % 1000000) AS started_at,
       ended_at, recorded_at, error
FROM (
    SELECT namespace, run_id, job_key, kind, other_trigger, cause, outcome, attempt, node, scheduled, started,
           page_ended_at AS ended_at, recorded_at, error
    FROM campanile_internal_history WHERE page_ended_at IS NOT NULL
    UNION ALL
    SELECT namespace, run_id, job_key, kind, other_trigger, cause, 'succeeded', attempt, node, scheduled, started,
           datetime(ended / 1000000, 'unixepoch') || printf('.%06d', ended % 1000000), recorded_at, error
    FROM campanile_internal_history WHERE page_ended_at IS NULL
    UNION ALL
    -- A run in progress is [number, scheduled, started, attempt, cause, start of node id, trigger].
    -- Its instants are counted back from its number.
    SELECT r.namespace, r.key || '@' || (run.value ->> 0), r.key, r.spec ->> '$.job.kind',
           run.value ->> 6, run.value ->> 4, 'running', run.value ->> 3,
           (SELECT min(n.spec ->> 'name') FROM campanile_internal_records n
            WHERE n.id > r.namespace || ':n:' || (run.value ->> 5)
              AND n.id < r.namespace || ':n:' || (run.value ->> 5) || '~'),
           (run.value ->> 0) - (run.value ->> 1), (run.value ->> 0) - (run.value ->> 2), NULL, NULL, NULL
    FROM campanile_internal_records r CROSS JOIN json_each(r.summary, '$.runs') run
    WHERE r.has_summary
);

-- Flags: 1 holds a job, 2 holds a trigger, 4 is pending, 8 is running.
CREATE VIEW campanile_triggers AS
SELECT namespace, trigger_key, job_key, kind, schedule,
       CASE WHEN NOT paused THEN datetime(due / 1000000, 'unixepoch') || printf('.%06d', due % 1000000) END AS next_fire_at,
       paused
FROM (
    SELECT t.namespace, t.key AS trigger_key, t.job_key,
           j.spec ->> '$.job.kind' AS kind,
           t.spec -> '$.trigger.timing' AS schedule,
           coalesce(t.summary ->> 'due', t.at) AS due,
           max(coalesce(t.summary ->> 'trigger_paused_until', 0), coalesce(j.summary ->> 'job_paused_until', 0))
               > (julianday('now') - 2440587.5) * 86400e6
           OR EXISTS (
               SELECT 1 FROM campanile_internal_pauses p
               WHERE p.settings_id = t.namespace || ':z:settings' AND (p.group_name IS NULL OR p.group_name IN (
                   'kind/' || (j.spec ->> '$.job.kind'),
                   iif(instr(t.key, '/'), substr(t.key, 1, instr(t.key, '/') - 1), 'default'),
                   iif(instr(t.job_key, '/'), substr(t.job_key, 1, instr(t.job_key, '/') - 1), 'default')))
           ) AS paused
    FROM (SELECT *, coalesce(spec ->> '$.trigger.job', key) AS job_key
          FROM campanile_internal_records WHERE flags & 2 <> 0) t
    LEFT JOIN campanile_internal_records j ON j.id = t.namespace || ':j:' || t.job_key
);

CREATE VIEW campanile_waiting_jobs AS
SELECT j.namespace, j.key AS job_key,
       j.spec ->> '$.job.kind' AS kind,
       j.spec -> '$.job.args' AS args,
       datetime(due / 1000000, 'unixepoch') || printf('.%06d', due % 1000000) AS due_at,
       coalesce(j.summary ->> 'attempt', 1) AS attempt,
       j.summary ->> 'error' AS error,
       EXISTS (
           SELECT 1 FROM campanile_internal_pauses p
           WHERE p.settings_id = j.namespace || ':z:settings' AND (p.group_name IS NULL
               OR p.group_name = 'kind/' || (j.spec ->> '$.job.kind')
               OR p.group_name = iif(instr(j.key, '/'), substr(j.key, 1, instr(j.key, '/') - 1), 'default'))
       ) OR EXISTS (
           SELECT 1 FROM campanile_internal_batch_pauses p
           WHERE p.settings_id = j.namespace || ':z:settings'
             AND p.batch IN (SELECT value FROM json_each(j.summary, '$.batches'))
       ) AS paused,
       j.summary ->> '$.batches[0]' AS batch,
       coalesce(j.summary ->> 'waits_for', 0) AS waits_for
FROM (SELECT *, coalesce(summary ->> 'due', at) AS due FROM campanile_internal_records WHERE flags & 13 = 5) j;

CREATE VIEW campanile_batches AS
SELECT namespace, key AS batch,
       summary ->> 'state' AS state,
       summary ->> '$.members[0]' AS unfinished,
       summary ->> '$.members[1]' AS succeeded,
       summary ->> '$.members[2]' AS dead,
       summary ->> '$.members[3]' AS cancelled,
       summary ->> '$.batches[0]' AS part_of,
       datetime(created / 1000000, 'unixepoch') || printf('.%06d', created % 1000000) AS created_at,
       datetime(ended / 1000000, 'unixepoch') || printf('.%06d', ended % 1000000) AS ended_at
FROM (SELECT *, spec ->> 'created' AS created, spec ->> '$.ended[1]' AS ended
      FROM campanile_internal_records WHERE space = 'g');

CREATE VIEW campanile_steps AS
SELECT r.namespace,
       r.spec ->> '$.steps[0].step.job' AS root_key,
       datetime(scheduled / 1000000, 'unixepoch') || printf('.%06d', scheduled % 1000000) AS scheduled_at,
       step.value ->> '$.step.job' AS job_key,
       step.value ->> 'state' AS state
FROM (SELECT *, spec ->> '$.fire.scheduled' AS scheduled FROM campanile_internal_records WHERE space = 'f') r
CROSS JOIN json_each(r.spec, '$.steps') step;

CREATE VIEW campanile_dead_letters AS
SELECT namespace, key AS run_id,
       substr(key, 1, length(rtrim(key, '-0123456789')) - 1) AS job_key,
       spec ->> '$.spec.kind' AS kind,
       coalesce(summary -> 'args', spec -> '$.spec.args') AS args,
       datetime(scheduled / 1000000, 'unixepoch') || printf('.%06d', scheduled % 1000000) AS scheduled_at,
       datetime(died / 1000000, 'unixepoch') || printf('.%06d', died % 1000000) AS died_at,
       spec ->> '$.fire.attempt' AS attempts,
       spec ->> '$.fire.errors[#-1]' AS error
FROM (SELECT *, spec ->> '$.fire.scheduled' AS scheduled, spec ->> 'at' AS died
      FROM campanile_internal_records WHERE space = 'd');

INSERT INTO campanile_migrations (version, requires) VALUES (3, 2);
