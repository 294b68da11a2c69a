SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TYPE public.river_job_state AS ENUM (
    'available',
    'cancelled',
    'completed',
    'discarded',
    'pending',
    'retryable',
    'running',
    'scheduled'
);
CREATE FUNCTION public.river_job_state_in_bitmask(bitmask bit, state public.river_job_state) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE state
        WHEN 'available' THEN get_bit(bitmask, 7)
        WHEN 'cancelled' THEN get_bit(bitmask, 6)
        WHEN 'completed' THEN get_bit(bitmask, 5)
        WHEN 'discarded' THEN get_bit(bitmask, 4)
        WHEN 'pending'   THEN get_bit(bitmask, 3)
        WHEN 'retryable' THEN get_bit(bitmask, 2)
        WHEN 'running'   THEN get_bit(bitmask, 1)
        WHEN 'scheduled' THEN get_bit(bitmask, 0)
        ELSE 0
    END = 1;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.inventory_migrations (
    version integer NOT NULL
);
CREATE TABLE public.inventory_roots (
    id bigint NOT NULL,
    kind text NOT NULL,
    path text NOT NULL,
    path_hex text NOT NULL,
    parent_id bigint,
    every_ms bigint NOT NULL,
    added_at bigint NOT NULL,
    gone_at bigint,
    due_at bigint,
    requests bigint DEFAULT 0 NOT NULL,
    job_id bigint,
    expected_us bigint DEFAULT 0 NOT NULL,
    state text DEFAULT 'new'::text NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    emptied boolean DEFAULT false NOT NULL,
    scans bigint DEFAULT 0 NOT NULL,
    good_scan bigint DEFAULT 0 NOT NULL,
    scanned_at bigint,
    files bigint,
    bytes bigint,
    snapshot text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.inventory_roots ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.inventory_roots_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.inventory_scans (
    root_id bigint NOT NULL,
    number bigint NOT NULL,
    state text NOT NULL,
    worker text NOT NULL,
    started_at bigint NOT NULL,
    duration_us bigint NOT NULL,
    files bigint,
    dirs bigint,
    bytes bigint,
    disk_bytes bigint,
    largest text NOT NULL,
    error_count bigint NOT NULL,
    errors text NOT NULL
);
CREATE TABLE public.inventory_workers (
    name text NOT NULL,
    started_at bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.river_job (
    id bigint NOT NULL,
    state public.river_job_state DEFAULT 'available'::public.river_job_state NOT NULL,
    attempt smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    attempted_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finalized_at timestamp with time zone,
    scheduled_at timestamp with time zone DEFAULT now() NOT NULL,
    priority smallint DEFAULT 1 NOT NULL,
    args jsonb NOT NULL,
    attempted_by text[],
    errors jsonb[],
    kind text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    tags character varying(255)[] DEFAULT '{}'::character varying[] NOT NULL,
    unique_key bytea,
    unique_states bit(8),
    CONSTRAINT finalized_or_finalized_at_null CHECK ((((finalized_at IS NULL) AND (state <> ALL (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))) OR ((finalized_at IS NOT NULL) AND (state = ANY (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))))),
    CONSTRAINT kind_length CHECK (((char_length(kind) > 0) AND (char_length(kind) < 128))),
    CONSTRAINT max_attempts_is_positive CHECK ((max_attempts > 0)),
    CONSTRAINT priority_in_range CHECK (((priority >= 1) AND (priority <= 4))),
    CONSTRAINT queue_length CHECK (((char_length(queue) > 0) AND (char_length(queue) < 128)))
);
CREATE SEQUENCE public.river_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.river_job_id_seq OWNED BY public.river_job.id;
CREATE UNLOGGED TABLE public.river_leader (
    elected_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    leader_id text NOT NULL,
    name text DEFAULT 'default'::text NOT NULL,
    CONSTRAINT leader_id_length CHECK (((char_length(leader_id) > 0) AND (char_length(leader_id) < 128))),
    CONSTRAINT name_length CHECK ((name = 'default'::text))
);
CREATE TABLE public.river_migration (
    line text NOT NULL,
    version bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT line_length CHECK (((char_length(line) > 0) AND (char_length(line) < 128))),
    CONSTRAINT version_gte_1 CHECK ((version >= 1))
);
CREATE TABLE public.river_notification (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (((length(topic) > 0) AND (length(topic) < 128)))
);
CREATE SEQUENCE public.river_notification_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.river_notification_id_seq OWNED BY public.river_notification.id;
CREATE TABLE public.river_queue (
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    paused_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP NOT NULL
);
ALTER TABLE ONLY public.river_job ALTER COLUMN id SET DEFAULT nextval('public.river_job_id_seq'::regclass);
ALTER TABLE ONLY public.river_notification ALTER COLUMN id SET DEFAULT nextval('public.river_notification_id_seq'::regclass);
INSERT INTO public.inventory_migrations VALUES (1);
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (6, 'root', '/mnt/treehaul-sample/missing', '', NULL, 604800000, 1798209570527, NULL, 1798209600606, 0, NULL, 906, 'failed', 'no such file or directory', 1, false, 1, 0, NULL, NULL, NULL, '');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (5, 'root', '/mnt/treehaul-sample/users/ann', '', 1, 21600000, 1798209570476, NULL, 1798230870759, 0, NULL, 761, 'ok', '', 0, false, 2, 2, 1798209570826, 3, 17, '/mnt/treehaul-sample/listings/ann-ac655eadc8129204a056c71a.snap');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (3, 'root', '/mnt/treehaul-sample/users/gone', '', 1, 21600000, 1798209570476, 1798209570836, NULL, 0, NULL, 1021, 'ok', '', 0, false, 1, 1, 1798209570623, 1, 1, '/mnt/treehaul-sample/listings/gone-d36e27326f6a9ab1910fd1a1.snap');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (2, 'root', '/mnt/treehaul-sample/users/odd\xff', '2f6d6e742f747265656861756c2d73616d706c652f75736572732f6f6464ff', 1, 21600000, 1798209570476, NULL, 1798230870759, 0, NULL, 1341, 'ok', '', 0, false, 2, 2, 1798209570825, 1, 2, '/mnt/treehaul-sample/listings/odd_-3e98947be04a1c22b7e01410.snap');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (4, 'root', '/mnt/treehaul-sample/users/bob', '', 1, 21600000, 1798209570476, NULL, 1798230870759, 0, NULL, 371, 'emptied', '', 0, true, 2, 2, 1798209570839, 0, 0, '/mnt/treehaul-sample/listings/bob-14f4be14f493f5f86ac5b3ed.snap');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (7, 'root', '/mnt/treehaul-sample/queued', '', NULL, 3600000, 1798209570904, NULL, 1798209570904, 0, 13, 0, 'new', '', 0, false, 0, 0, NULL, NULL, NULL, '');
INSERT INTO public.inventory_roots OVERRIDING SYSTEM VALUE VALUES (1, 'parent', '/mnt/treehaul-sample/users', '', NULL, 21600000, 1798209570476, NULL, 1798209630984, 0, NULL, 68, 'ok', '', 0, false, 3, 3, 1798209570984, 0, 0, '');
INSERT INTO public.inventory_scans VALUES (6, 1, 'failed', 'worker:9515:e775', 1798209570605, 906, NULL, NULL, NULL, NULL, '[]', 1, '[{"path":"/mnt/treehaul-sample/missing","error":"no such file or directory"}]');
INSERT INTO public.inventory_scans VALUES (2, 1, 'ok', 'worker:9515:e775', 1798209570605, 1026, 1, 1, 2, 4096, '[]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (4, 1, 'ok', 'worker:9515:e775', 1798209570624, 1294, 1, 1, 5, 4096, '[]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (3, 1, 'ok', 'worker:9515:e775', 1798209570623, 1021, 1, 1, 1, 4096, '[]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (5, 1, 'ok', 'worker:9515:e775', 1798209570626, 5389, 2, 3, 13, 8192, '[{"path":"photos","files":1,"bytes":10},{"path":"docs","files":1,"bytes":3}]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (5, 2, 'ok', 'worker:9557:ri2z', 1798209570826, 761, 3, 3, 17, 12288, '[{"path":"photos","files":1,"bytes":10},{"path":"docs","files":2,"bytes":7}]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (2, 2, 'ok', 'worker:9557:ri2z', 1798209570825, 1341, 1, 1, 2, 4096, '[]', 0, '[]');
INSERT INTO public.inventory_scans VALUES (4, 2, 'emptied', 'worker:9557:ri2z', 1798209570839, 371, 0, 1, 0, 0, '[]', 0, '[]');
INSERT INTO public.inventory_workers VALUES ('worker:9585:23qv', 1798209570945, 1798209600945);
INSERT INTO public.river_job VALUES (13, 'running', 1, 1, '2026-12-25 14:39:30.986829+00', '2026-12-25 14:39:30.954551+00', NULL, '2026-12-25 14:39:30.954551+00', 2, '{"roots": [7]}', '{worker:9585:23qv}', NULL, 'inventory_scan', '{}', 'inventory_quick', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (12, 'completed', 1, 1, '2026-12-25 14:39:30.980769+00', '2026-12-25 14:39:30.954551+00', '2026-12-25 14:39:30.986649+00', '2026-12-25 14:39:30.954551+00', 1, '{"roots": [1]}', '{worker:9585:23qv}', NULL, 'inventory_scan', '{}', 'inventory_quick', '{}', NULL, NULL);
INSERT INTO public.river_migration VALUES ('main', 1, '2026-12-25 14:39:30.35877+00');
INSERT INTO public.river_migration VALUES ('main', 2, '2026-12-25 14:39:30.364625+00');
INSERT INTO public.river_migration VALUES ('main', 3, '2026-12-25 14:39:30.394024+00');
INSERT INTO public.river_migration VALUES ('main', 4, '2026-12-25 14:39:30.398771+00');
INSERT INTO public.river_migration VALUES ('main', 5, '2026-12-25 14:39:30.405218+00');
INSERT INTO public.river_migration VALUES ('main', 6, '2026-12-25 14:39:30.447075+00');
INSERT INTO public.river_migration VALUES ('main', 7, '2026-12-25 14:39:30.455116+00');
INSERT INTO public.river_migration VALUES ('main', 8, '2026-12-25 14:39:30.475479+00');
INSERT INTO public.river_queue VALUES ('inventory_quick', '2026-12-25 14:39:30.574433+00', '{}', NULL, '2026-12-25 14:39:30.962427+00');
INSERT INTO public.river_queue VALUES ('inventory_slow', '2026-12-25 14:39:30.576546+00', '{}', NULL, '2026-12-25 14:39:30.963804+00');
SELECT pg_catalog.setval('public.inventory_roots_id_seq', 7, true);
SELECT pg_catalog.setval('public.river_job_id_seq', 13, true);
SELECT pg_catalog.setval('public.river_notification_id_seq', 1, false);
ALTER TABLE ONLY public.inventory_migrations
    ADD CONSTRAINT inventory_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.inventory_roots
    ADD CONSTRAINT inventory_roots_path_path_hex_kind_key UNIQUE (path, path_hex, kind);
ALTER TABLE ONLY public.inventory_roots
    ADD CONSTRAINT inventory_roots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.inventory_scans
    ADD CONSTRAINT inventory_scans_pkey PRIMARY KEY (root_id, number);
ALTER TABLE ONLY public.inventory_workers
    ADD CONSTRAINT inventory_workers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.river_job
    ADD CONSTRAINT river_job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.river_leader
    ADD CONSTRAINT river_leader_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.river_migration
    ADD CONSTRAINT river_migration_pkey1 PRIMARY KEY (line, version);
ALTER TABLE ONLY public.river_notification
    ADD CONSTRAINT river_notification_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.river_queue
    ADD CONSTRAINT river_queue_pkey PRIMARY KEY (name);
CREATE INDEX inventory_roots_due ON public.inventory_roots USING btree (due_at) WHERE (job_id IS NULL);
CREATE INDEX inventory_roots_gone ON public.inventory_roots USING btree (gone_at) WHERE (gone_at IS NOT NULL);
CREATE INDEX river_job_args_index ON public.river_job USING gin (args);
CREATE INDEX river_job_kind ON public.river_job USING btree (kind);
CREATE INDEX river_job_metadata_index ON public.river_job USING gin (metadata);
CREATE INDEX river_job_prioritized_fetching_index ON public.river_job USING btree (state, queue, priority, scheduled_at, id);
CREATE INDEX river_job_state_and_finalized_at_index ON public.river_job USING btree (state, finalized_at) WHERE (finalized_at IS NOT NULL);
CREATE UNIQUE INDEX river_job_unique_idx ON public.river_job USING btree (unique_key) WHERE ((unique_key IS NOT NULL) AND (unique_states IS NOT NULL) AND public.river_job_state_in_bitmask(unique_states, state));
CREATE INDEX river_notification_created_at_idx ON public.river_notification USING btree (created_at);
CREATE INDEX river_notification_topic_id_idx ON public.river_notification USING btree (topic, id);
