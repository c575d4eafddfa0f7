-- A batch rewrites every row of a page at once, so more than half of each page is kept free: the
-- update at a run's end then stays on its page and touches no index.
CREATE TABLE campanile_records (
    version bigint NOT NULL,
    at      bigint,                      -- microseconds since 1970
    flags   smallint NOT NULL,
    notable boolean NOT NULL,             -- has a flag that few have: flags & 10064 <> 0
    id      text COLLATE "C" PRIMARY KEY, -- namespace:letter:key
    queue   text COLLATE "C",            -- namespace:queue
    state   bytea NOT NULL,
    spec    bytea NOT NULL
) WITH (
    fillfactor = 45,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
CREATE INDEX campanile_records_queue ON campanile_records (queue, at) WHERE queue IS NOT NULL;
-- An index on flags themselves would make the update at a run's end touch every index.
CREATE INDEX campanile_records_notable ON campanile_records (id) WHERE notable;

CREATE TABLE campanile_history (
    at         bigint NOT NULL,
    serial     bigint NOT NULL,
    shelf      bigint NOT NULL,
    held_until bigint NOT NULL,
    runs       bigint NOT NULL,
    troubled   boolean NOT NULL,
    namespace  text COLLATE "C" NOT NULL,
    marks      bytea NOT NULL,
    data       bytea NOT NULL,
    PRIMARY KEY (namespace, at, serial)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE INDEX campanile_history_shelf ON campanile_history (shelf, namespace, at, serial);
CREATE INDEX campanile_history_troubled ON campanile_history (namespace, at, serial) WHERE troubled;

-- Compressing would cost more than the rest of a batch.
ALTER TABLE campanile_records ALTER state SET STORAGE EXTERNAL, ALTER spec SET STORAGE EXTERNAL;
ALTER TABLE campanile_history ALTER marks SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL;

-- Applies one set of changes, or raises serialization_failure or unique_violation.
--
-- As a function it is one round trip, skips the empty parts, and carries its own settings into an
-- application's transaction. Ids are joined by BETWEEN, which only a probe of the primary key can
-- serve: with =, a plan made while the table was small would go on reading all of it.
CREATE FUNCTION campanile_write(
    expect_ids text[] = NULL, expect_versions bigint[] = NULL,
    delete_ids text[] = NULL, delete_versions bigint[] = NULL,
    update_from bigint[] = NULL, update_ids text[] = NULL, update_versions bigint[] = NULL,
    update_queues text[] = NULL, update_ats bigint[] = NULL, update_flags smallint[] = NULL,
    update_states bytea[] = NULL, update_specs bytea[] = NULL,
    insert_ids text[] = NULL, insert_versions bigint[] = NULL, insert_queues text[] = NULL,
    insert_ats bigint[] = NULL, insert_flags smallint[] = NULL, insert_states bytea[] = NULL,
    insert_specs bytea[] = NULL,
    page_namespace text = NULL, remove_ats bigint[] = NULL, remove_serials bigint[] = NULL,
    page_ats bigint[] = NULL, page_serials bigint[] = NULL, page_shelves bigint[] = NULL,
    page_held_untils bigint[] = NULL, page_runs bigint[] = NULL, page_troubled boolean[] = NULL,
    page_marks bytea[] = NULL, page_data bytea[] = NULL,
    channel text = NULL, notice text = NULL
) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
SET lock_timeout = '5s'
AS $$
DECLARE
    done bigint;
BEGIN
    FOR i IN 1 .. coalesce(cardinality(expect_ids), 0) LOOP
        SELECT version INTO done FROM campanile_records WHERE id = expect_ids[i];
        IF done IS DISTINCT FROM expect_versions[i] THEN
            RAISE serialization_failure USING MESSAGE = 'campanile: an expected record has changed';
        END IF;
    END LOOP;

    IF update_ids IS NOT NULL THEN
        UPDATE campanile_records r
        SET version = u.version, queue = u.queue, at = u.at, flags = u.flags, state = u.state,
            spec = coalesce(u.spec, r.spec), notable = u.flags & 10064 <> 0
        FROM (
            SELECT unnest(update_from), unnest(update_ids), unnest(update_versions),
                unnest(update_queues), unnest(update_ats), unnest(update_flags),
                unnest(update_states), unnest(update_specs)
        ) u (previous, id, version, queue, at, flags, state, spec)
        WHERE r.id BETWEEN u.id AND u.id AND r.version = u.previous;
        GET DIAGNOSTICS done = ROW_COUNT;
        IF done <> cardinality(update_ids) THEN
            RAISE serialization_failure USING MESSAGE = 'campanile: a record to update has changed';
        END IF;
    END IF;

    IF delete_ids IS NOT NULL THEN
        DELETE FROM campanile_records r
        USING (SELECT unnest(delete_ids), unnest(delete_versions)) d (id, version)
        WHERE r.id BETWEEN d.id AND d.id AND r.version = d.version;
        GET DIAGNOSTICS done = ROW_COUNT;
        IF done <> cardinality(delete_ids) THEN
            RAISE serialization_failure USING MESSAGE = 'campanile: a record to delete has changed';
        END IF;
    END IF;

    IF insert_ids IS NOT NULL THEN
        INSERT INTO campanile_records (id, version, queue, at, flags, state, spec, notable)
        SELECT *, flags & 10064 <> 0 FROM (
            SELECT unnest(insert_ids), unnest(insert_versions), unnest(insert_queues),
                unnest(insert_ats), unnest(insert_flags), unnest(insert_states), unnest(insert_specs)
        ) i (id, version, queue, at, flags, state, spec);
    END IF;

    IF remove_ats IS NOT NULL THEN
        -- Seldom run, so planned afresh for the table's present size.
        EXECUTE 'DELETE FROM campanile_history h USING unnest($2, $3) d (at, serial)
                 WHERE (h.namespace, h.at, h.serial) = ($1, d.at, d.serial)'
        USING page_namespace, remove_ats, remove_serials;
        GET DIAGNOSTICS done = ROW_COUNT;
        IF done <> cardinality(remove_ats) THEN
            RAISE serialization_failure USING MESSAGE = 'campanile: a page to remove is gone';
        END IF;
    END IF;

    IF page_ats IS NOT NULL THEN
        INSERT INTO campanile_history
            (namespace, at, serial, shelf, held_until, runs, troubled, marks, data)
        SELECT page_namespace, unnest(page_ats), unnest(page_serials), unnest(page_shelves),
            unnest(page_held_untils), unnest(page_runs), unnest(page_troubled),
            unnest(page_marks), unnest(page_data);
    END IF;

    IF notice IS NOT NULL THEN
        PERFORM pg_notify(channel, notice);
    END IF;
END
$$;

INSERT INTO campanile_migrations (version, requires) VALUES (1, 1);
