-- Written in the SQL that SQLite and PostgreSQL share. Times are microseconds since 1970.

-- +goose Up
CREATE TABLE api_tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE join_tokens (
    hash       TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_by    TEXT NOT NULL DEFAULT '' -- a node
);

CREATE TABLE nodes (
    id                  TEXT PRIMARY KEY,
    agent               TEXT NOT NULL,
    key_fingerprint     TEXT NOT NULL,
    enrolled_at         BIGINT NOT NULL,
    certificate_expires BIGINT NOT NULL,
    revoked_at          BIGINT NOT NULL DEFAULT 0,
    last_seen           BIGINT NOT NULL DEFAULT 0,
    about               TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX nodes_by_agent ON nodes (agent);

CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    source      TEXT NOT NULL,
    destination TEXT NOT NULL,
    status      TEXT NOT NULL,
    ending      TEXT NOT NULL DEFAULT '', -- the status asked for, while the tables are being settled
    error       TEXT NOT NULL DEFAULT '',
    created_at  BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX runs_ending ON runs (ending) WHERE ending <> '';

CREATE TABLE tasks (
    id          TEXT PRIMARY KEY, -- a copy's task has its run's id
    agent       TEXT NOT NULL,
    slot        TEXT NOT NULL,
    request     TEXT NOT NULL,
    status      TEXT NOT NULL, -- queued, leased or done
    created_at  BIGINT NOT NULL,
    lease       BIGINT NOT NULL DEFAULT 0,
    node        TEXT NOT NULL DEFAULT '',
    expires_at  BIGINT NOT NULL DEFAULT 0,
    losses      BIGINT NOT NULL DEFAULT 0, -- leases lost since a table was last finished
    behind      TEXT NOT NULL DEFAULT '', -- the run that holds a table which this one needs
    waiting_for TEXT NOT NULL DEFAULT '',
    answer      TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tasks_open ON tasks (agent, slot, created_at) WHERE status <> 'done';
CREATE INDEX tasks_behind ON tasks (behind) WHERE behind <> '';
CREATE INDEX tasks_lookups ON tasks (created_at) WHERE slot = 'lookup';

CREATE TABLE run_tables (
    run    TEXT NOT NULL REFERENCES runs (id),
    id     BIGINT NOT NULL,
    staged BIGINT NOT NULL DEFAULT 0, -- 1 while the destination may hold uncommitted parts
    body   TEXT NOT NULL,
    PRIMARY KEY (run, id)
);
CREATE INDEX run_tables_staged ON run_tables (run) WHERE staged = 1;

CREATE TABLE table_locks (
    place TEXT PRIMARY KEY,
    run   TEXT NOT NULL REFERENCES runs (id)
);
CREATE INDEX table_locks_by_run ON table_locks (run);

CREATE TABLE parts (
    run      TEXT NOT NULL,
    table_id BIGINT NOT NULL,
    chunk    BIGINT NOT NULL,
    pass     BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (run, table_id, chunk, pass, sequence)
);
