-- A whole commit is this one statement, so a writer that freezes holds no lock.
-- Every change is joined to the fence, which is empty if anything was committed since the writer last looked.
WITH written (bucket, key, value) AS (
    SELECT * FROM unnest($3::text[], $4::bytea[], $5::bytea[])
), fence AS (
    UPDATE {schema}.state SET revision = revision + 1, used_bytes = used_bytes + (
        -- 80 bytes are about what PostgreSQL adds to a row, with its index entry.
        SELECT coalesce(sum(coalesce(80 + 2 * length(w.key) + length(w.value), 0) - coalesce((
            SELECT 80 + 2 * length(h.key) + length(h.value) FROM {schema}.history h WHERE (h.bucket, h.key) = (w.bucket, w.key)
        ), 0)), 0) FROM written w
    )
    WHERE term = $1 AND revision = $2 AND version = {version}
    RETURNING term
), put AS (
    INSERT INTO {schema}.history
    SELECT w.* FROM written w, fence WHERE w.value IS NOT NULL
    ON CONFLICT (bucket, key) DO UPDATE SET value = excluded.value
), deleted AS (
    DELETE FROM {schema}.history h USING written w, fence
    WHERE w.value IS NULL AND (h.bucket, h.key) = (w.bucket, w.key)
), summarized AS (
    INSERT INTO {schema}.summaries
    SELECT s.* FROM json_populate_recordset(NULL::{schema}.summaries, $6::json) s, fence
    ON CONFLICT (start) DO UPDATE SET
        (state, reason, message, superseded_by, finished_at, recovered_at, running, claims) =
        (excluded.state, excluded.reason, excluded.message, excluded.superseded_by, excluded.finished_at, excluded.recovered_at, excluded.running, excluded.claims)
), pruned AS (
    DELETE FROM {schema}.summaries USING fence WHERE start = ANY ($7::bigint[])
)
SELECT pg_notify({channel}, term::text),
       -- Nothing may be shown before it is on disk, whatever the server's default.
       CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
FROM fence
