-- Before this, campanile fills in the `summary` of what release 0.1.0 stored.

-- One row that is damaged, or holds JSON that PostgreSQL refuses, must not fail a whole query.
CREATE FUNCTION campanile_json(stored bytea) RETURNS jsonb LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF stored = '' THEN RETURN NULL; END IF;
    BEGIN
        RETURN replace(replace(convert_from(stored, 'UTF8'), E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd');
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
        RETURN NULL;
    END;
END
$$;

CREATE FUNCTION campanile_time(microseconds bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE STRICT
AS 'SELECT to_timestamp(microseconds::float8 / 1e6::float8)';

-- The views named `campanile_internal_…` serve the others, and may change with any release.

CREATE VIEW campanile_internal_records AS
SELECT split_part(r.id, ':', 1) AS namespace,
       split_part(r.id, ':', 2) AS space,
       substr(r.id, strpos(r.id, ':') + 3) AS key,
       r.id, r.flags, r.at, r.summary <> '' AS has_summary,
       parsed_spec AS spec, parsed_summary AS summary
FROM campanile_records r, campanile_json(r.spec) parsed_spec, campanile_json(r.summary) parsed_summary;

-- The pauses that hold now, of a group, of kind/NAME or, where there is neither, of a whole namespace.
CREATE VIEW campanile_internal_pauses AS
SELECT r.id AS settings_id, pause ->> 0 AS group_name
FROM campanile_records r, jsonb_array_elements(campanile_json(r.summary) -> 'pauses') pause
WHERE (pause ->> 1)::bigint > date_part('epoch', statement_timestamp()) * 1e6;

CREATE VIEW campanile_internal_batch_pauses AS
SELECT r.id AS settings_id, pause -> 0 AS batch
FROM campanile_records r, jsonb_array_elements(campanile_json(r.summary) -> 'batch_pauses') pause
WHERE (pause ->> 1)::bigint > date_part('epoch', statement_timestamp()) * 1e6;

-- A run is [job, number, position, scheduled, started, ended, {what differs from its page}].
-- Its number and its instants are counted back from the page's.
CREATE VIEW campanile_internal_history AS
SELECT h.namespace,
       (run ->> 0) || '@' || (h.at - (run ->> 1)::bigint) AS run_id,
       run ->> 0 AS job_key,
       nullif(coalesce(run -> 6 ->> 'kind', page ->> 'kind'), '') AS kind,
       nullif(coalesce(run -> 6 ->> 'trigger', page ->> 'trigger'), '') AS other_trigger,
       coalesce(run -> 6 ->> 'cause', page ->> 'cause') AS cause,
       coalesce(run -> 6 ->> 'outcome', page ->> 'outcome') AS outcome,
       coalesce(run -> 6 ->> 'attempt', page ->> 'attempt')::bigint AS attempt,
       nullif(coalesce(run -> 6 ->> 'node', page ->> 'node'), '') AS node,
       campanile_time(h.at - (run ->> 3)::bigint) AS scheduled_at,
       campanile_time(h.at - (run ->> 4)::bigint) AS started_at,
       campanile_time(h.at - (run ->> 5)::bigint) AS ended_at,
       campanile_time(h.at) AS recorded_at,
       run -> 6 ->> 'error' AS error,
       h.ended_at AS page_ended_at
FROM campanile_history h, campanile_json(h.summary) page, jsonb_array_elements(page -> 'runs') run;

-- In three parts, so that a condition on `outcome` rules out whole parts, and one on `ended_at`
-- reaches the index of the first.
CREATE VIEW campanile_runs AS
SELECT namespace, run_id, job_key, kind,
       CASE WHEN cause IN ('schedule', 'backfill') THEN coalesce(other_trigger, job_key) END AS trigger_key,
       cause, outcome, attempt, node, scheduled_at, started_at, ended_at, recorded_at, error
FROM (
    SELECT namespace, run_id, job_key, kind, other_trigger, cause, outcome, attempt, node,
           scheduled_at, started_at, page_ended_at AS ended_at, recorded_at, error
    FROM campanile_internal_history WHERE page_ended_at IS NOT NULL
    UNION ALL
    SELECT namespace, run_id, job_key, kind, other_trigger, cause, 'succeeded', attempt, node,
           scheduled_at, started_at, ended_at, recorded_at, error
    FROM campanile_internal_history WHERE page_ended_at IS NULL
    UNION ALL
    -- A run in progress is [number, scheduled, started, attempt, cause, start of node id, trigger].
    -- Its instants are counted back from its number.
    SELECT r.namespace, (r.key || '@' || (run ->> 0)) COLLATE "default", r.key COLLATE "default",
           r.spec -> 'job' ->> 'kind', run ->> 6, run ->> 4, 'running', (run ->> 3)::bigint,
           (SELECT min(campanile_json(n.spec) ->> 'name') FROM campanile_records n
            WHERE n.id > r.namespace || ':n:' || (run ->> 5) AND n.id < r.namespace || ':n:' || (run ->> 5) || '~'),
           campanile_time((run ->> 0)::bigint - (run ->> 1)::bigint),
           campanile_time((run ->> 0)::bigint - (run ->> 2)::bigint),
           NULL::timestamptz, NULL::timestamptz, NULL::text
    FROM campanile_internal_records r, jsonb_array_elements(r.summary -> 'runs') run
    WHERE r.has_summary
) runs;

-- Flags: 1 holds a job, 2 holds a trigger, 4 is pending, 8 is running.
CREATE VIEW campanile_triggers AS
SELECT t.namespace, t.key AS trigger_key, job_key,
       (SELECT campanile_json(j.spec) -> 'job' ->> 'kind' FROM campanile_records j WHERE j.id = job_id) AS kind,
       t.spec -> 'trigger' -> 'timing' AS schedule,
       CASE WHEN NOT paused THEN campanile_time(coalesce((t.summary ->> 'due')::bigint, t.at)) END AS next_fire_at,
       paused
FROM campanile_internal_records t,
     LATERAL (SELECT coalesce(t.spec -> 'trigger' ->> 'job', t.key) AS job_key) own,
     LATERAL (SELECT t.namespace || ':j:' || job_key AS job_id) job,
     LATERAL (SELECT coalesce(
         greatest(
             (t.summary ->> 'trigger_paused_until')::bigint,
             (SELECT (campanile_json(j.summary) ->> 'job_paused_until')::bigint
              FROM campanile_records j WHERE j.id = job_id)
         ) > date_part('epoch', statement_timestamp()) * 1e6, false)
         OR EXISTS (
             SELECT FROM campanile_internal_pauses p
             WHERE p.settings_id = t.namespace || ':z:settings' AND (p.group_name IS NULL OR p.group_name IN (
                 (SELECT 'kind/' || (campanile_json(j.spec) -> 'job' ->> 'kind') FROM campanile_records j WHERE j.id = job_id),
                 coalesce(substring(t.key FROM '^([^/]*)/'), 'default'),
                 coalesce(substring(job_key FROM '^([^/]*)/'), 'default')))
         ) AS paused) pause
WHERE t.flags & 2 <> 0;

CREATE VIEW campanile_waiting_jobs AS
SELECT j.namespace, j.key AS job_key,
       j.spec -> 'job' ->> 'kind' AS kind,
       j.spec -> 'job' -> 'args' AS args,
       campanile_time(coalesce((j.summary ->> 'due')::bigint, j.at)) AS due_at,
       coalesce((j.summary ->> 'attempt')::bigint, 1) AS attempt,
       j.summary ->> 'error' AS error,
       EXISTS (
           SELECT FROM campanile_internal_pauses p
           WHERE p.settings_id = j.namespace || ':z:settings' AND (p.group_name IS NULL
               OR p.group_name = 'kind/' || (j.spec -> 'job' ->> 'kind')
               OR p.group_name = coalesce(substring(j.key FROM '^([^/]*)/'), 'default'))
       ) OR EXISTS (
           SELECT FROM campanile_internal_batch_pauses p
           WHERE p.settings_id = j.namespace || ':z:settings' AND j.summary -> 'batches' @> p.batch
       ) AS paused,
       j.summary -> 'batches' ->> 0 AS batch,
       coalesce((j.summary ->> 'waits_for')::bigint, 0) AS waits_for
FROM campanile_internal_records j
WHERE j.flags & 13 = 5;

CREATE VIEW campanile_batches AS
SELECT namespace, key AS batch,
       summary ->> 'state' AS state,
       (summary -> 'members' ->> 0)::bigint AS unfinished,
       (summary -> 'members' ->> 1)::bigint AS succeeded,
       (summary -> 'members' ->> 2)::bigint AS dead,
       (summary -> 'members' ->> 3)::bigint AS cancelled,
       summary -> 'batches' ->> 0 AS part_of,
       campanile_time((spec ->> 'created')::bigint) AS created_at,
       campanile_time((spec -> 'ended' ->> 1)::bigint) AS ended_at
FROM campanile_internal_records
WHERE space = 'g';

CREATE VIEW campanile_steps AS
SELECT r.namespace,
       r.spec -> 'steps' -> 0 -> 'step' ->> 'job' AS root_key,
       campanile_time((r.spec -> 'fire' ->> 'scheduled')::bigint) AS scheduled_at,
       step -> 'step' ->> 'job' AS job_key,
       step ->> 'state' AS state
FROM campanile_internal_records r, jsonb_array_elements(r.spec -> 'steps') step
WHERE r.space = 'f';

CREATE VIEW campanile_dead_letters AS
SELECT d.namespace, d.key AS run_id,
       substring(d.key FROM '^(.*)@') AS job_key,
       d.spec -> 'spec' ->> 'kind' AS kind,
       coalesce(d.summary -> 'args', d.spec -> 'spec' -> 'args') AS args,
       campanile_time((d.spec -> 'fire' ->> 'scheduled')::bigint) AS scheduled_at,
       campanile_time((d.spec ->> 'at')::bigint) AS died_at,
       (d.spec -> 'fire' ->> 'attempt')::bigint AS attempts,
       d.spec -> 'fire' -> 'errors' ->> -1 AS error
FROM campanile_internal_records d
WHERE d.space = 'd';

INSERT INTO campanile_migrations (version, requires) VALUES (3, 2);
