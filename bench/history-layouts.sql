-- What it costs PostgreSQL to store a run's history in each layout that was considered. Run it as a
-- superuser on a scratch database, on Linux: psql -qf bench/history-layouts.sql DATABASE
--
-- Each layout takes 300 batches of 1,000 runs, from values that are ready. The figure is the CPU time
-- of the server's process, which other load on the machine changes far less than the time that passes.
BEGIN;
CREATE TEMP TABLE run AS
SELECT 'receipt/' || left(md5(n::text), 28) AS job, n::bigint * 97 AS at FROM generate_series(1, 1000) n;
CREATE TEMP TABLE batch (jobs text[], ats bigint[], json text, json_bytes bytea, packed bytea);
ALTER TABLE batch ALTER jobs SET STORAGE EXTERNAL, ALTER ats SET STORAGE EXTERNAL, ALTER json SET STORAGE EXTERNAL,
    ALTER json_bytes SET STORAGE EXTERNAL, ALTER packed SET STORAGE EXTERNAL;
INSERT INTO batch
SELECT jobs, ats, json, convert_to(json, 'UTF8'), convert_to(repeat('x', 80 * 1000), 'UTF8') -- format 1: 80 bytes a run
FROM (SELECT array_agg(job) AS jobs, array_agg(at) AS ats,
             replace(json_agg(json_build_array(job, at, 1, at, at, at))::text, ' ', '') AS json FROM run) all_runs;

CREATE TABLE a_row_each (job text COLLATE "C", kind text, node text, outcome text, attempt int, number bigint,
                         scheduled bigint, started bigint, ended bigint, PRIMARY KEY (ended, number));
CREATE INDEX ON a_row_each (job, ended);
CREATE TABLE arrays (at bigint PRIMARY KEY, jobs text[], numbers bigint[], scheduled bigint[], started bigint[], ended bigint[]);
ALTER TABLE arrays ALTER jobs SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL, ALTER scheduled SET STORAGE EXTERNAL,
    ALTER started SET STORAGE EXTERNAL, ALTER ended SET STORAGE EXTERNAL;
CREATE TABLE parsed (at bigint PRIMARY KEY, page jsonb);
ALTER TABLE parsed ALTER page SET STORAGE EXTERNAL;
CREATE TABLE bytes (at bigint PRIMARY KEY, page bytea);
ALTER TABLE bytes ALTER page SET STORAGE EXTERNAL;

CREATE FUNCTION pg_temp.microseconds_a_run(statement text, first bigint) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    before bigint := split_part(pg_read_file('/proc/self/schedstat'), ' ', 1);
BEGIN
    FOR n IN first .. first + 299 LOOP
        EXECUTE statement USING n::bigint;
    END LOOP;
    RETURN round((split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::bigint - before) / 3e8, 2);
END
$$;

SELECT layout, pg_temp.microseconds_a_run(statement, 1000 * nth) FROM (VALUES
    (1, 'a row for each run', $$INSERT INTO a_row_each SELECT $1 || job, 'receipt', 'alpha', 'succeeded', 1, at, at, at, $1
                                FROM (SELECT unnest(jobs) AS job, unnest(ats) AS at FROM batch) given$$),
    (2, 'a page of jsonb', 'INSERT INTO parsed SELECT $1, json::jsonb FROM batch'),
    (3, 'a page of arrays', 'INSERT INTO arrays SELECT $1, jobs, ats, ats, ats, ats FROM batch'),
    (4, 'a page of JSON text', 'INSERT INTO bytes SELECT $1, json_bytes FROM batch'),
    (5, 'a page in binary', 'INSERT INTO bytes SELECT $1, packed FROM batch')
) layouts (nth, layout, statement);
ROLLBACK;
