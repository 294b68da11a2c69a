-- Times are milliseconds since 1970 UTC. {{serial}} is the dialect's self-numbering key.

CREATE TABLE inventory_roots (
    id          {{serial}},
    kind        TEXT NOT NULL,             -- root, or parent for `add --children`
    path        TEXT NOT NULL,
    path_hex    TEXT NOT NULL,             -- the exact bytes, if path had to be escaped
    parent_id   BIGINT,
    every_ms    BIGINT NOT NULL,
    added_at    BIGINT NOT NULL,
    gone_at     BIGINT,                    -- when its parent stopped listing it
    due_at      BIGINT,                    -- NULL once it is gone
    requests    BIGINT NOT NULL DEFAULT 0, -- rescans that no scan has answered
    job_id      BIGINT,                    -- the only job that may store its next result
    expected_us BIGINT NOT NULL DEFAULT 0,
    state       TEXT NOT NULL DEFAULT 'new',
    error       TEXT NOT NULL DEFAULT '',
    failures    BIGINT NOT NULL DEFAULT 0,
    emptied     BOOLEAN NOT NULL DEFAULT FALSE,
    scans       BIGINT NOT NULL DEFAULT 0,
    good_scan   BIGINT NOT NULL DEFAULT 0, -- the latest that did not fail, which the next three are from
    scanned_at  BIGINT,
    files       BIGINT,
    bytes       BIGINT,
    snapshot    TEXT NOT NULL DEFAULT '',
    UNIQUE (path, path_hex, kind)
);
CREATE INDEX inventory_roots_due ON inventory_roots (due_at) WHERE job_id IS NULL;
CREATE INDEX inventory_roots_gone ON inventory_roots (gone_at) WHERE gone_at IS NOT NULL;

CREATE TABLE inventory_scans (
    root_id     BIGINT NOT NULL,
    number      BIGINT NOT NULL,
    state       TEXT NOT NULL,
    worker      TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    duration_us BIGINT NOT NULL,
    files       BIGINT,                    -- these four are NULL in a failed scan
    dirs        BIGINT,
    bytes       BIGINT,
    disk_bytes  BIGINT,
    largest     TEXT NOT NULL,
    error_count BIGINT NOT NULL,
    errors      TEXT NOT NULL,
    PRIMARY KEY (root_id, number)
);

CREATE TABLE inventory_workers (
    name       TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
