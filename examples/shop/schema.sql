-- Several shops may start at once.
SELECT pg_advisory_xact_lock(hashtext('shop schema'));

CREATE TABLE IF NOT EXISTS orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email text NOT NULL,
    cents integer NOT NULL,
    placed_at timestamptz NOT NULL DEFAULT now()
);

-- No constraints, so that a receipt too many would show.
CREATE TABLE IF NOT EXISTS receipts (order_id bigint NOT NULL, attempt integer NOT NULL);
