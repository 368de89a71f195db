-- One row, which every commit has to change.
CREATE TABLE {schema}.state (
    one         boolean PRIMARY KEY DEFAULT true CHECK (one),
    version     integer NOT NULL,
    -- The UID of the cluster's kube-system namespace, once a recorder has written here.
    cluster_uid text,
    -- The revision at which the present writer took over.
    term        bigint NOT NULL DEFAULT 0,
    revision    bigint NOT NULL DEFAULT 0,
    used_bytes  bigint NOT NULL DEFAULT 0,
    -- When the writer last showed that it was there, and that it was up to date.
    present_at  timestamptz NOT NULL DEFAULT 'epoch',
    current_at  timestamptz NOT NULL DEFAULT 'epoch'
) WITH (fillfactor = 10);

INSERT INTO {schema}.state (version) VALUES (0);

-- The same keys and values as in a history file.
CREATE TABLE {schema}.history (
    bucket text COLLATE "C" NOT NULL,
    key    bytea NOT NULL,
    value  bytea NOT NULL,
    PRIMARY KEY (bucket, key)
) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.01);

-- What the view shows. Rollstamp itself never reads it.
CREATE TABLE {schema}.summaries (
    start         bigint PRIMARY KEY,
    id            text NOT NULL,
    namespace     text NOT NULL,
    kind          text NOT NULL,
    name          text NOT NULL,
    cause         text NOT NULL,
    actor         text,
    images        text[] NOT NULL,
    labels        jsonb,
    started_at    timestamptz,
    state         text NOT NULL,
    reason        text,
    message       text,
    superseded_by text,
    finished_at   timestamptz,
    recovered_at  timestamptz,
    running       text[] NOT NULL,
    claims        jsonb
) WITH (fillfactor = 80);

CREATE INDEX ON {schema}.summaries (started_at);

-- A promise: later versions only add columns, at the end.
CREATE VIEW {schema}.rollouts AS
SELECT {cluster}::text AS cluster, id, namespace, kind, name, cause, actor, images, labels, started_at,
       state, reason, message, superseded_by, finished_at, recovered_at, running, claims
FROM {schema}.summaries;
