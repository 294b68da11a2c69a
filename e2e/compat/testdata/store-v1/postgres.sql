CREATE TABLE public.chunks (
    digest bytea NOT NULL,
    pack bigint NOT NULL,
    start bigint NOT NULL,
    stored bigint NOT NULL,
    size bigint NOT NULL,
    damaged bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.entries (
    dir bytea NOT NULL,
    name bytea NOT NULL,
    mode bigint NOT NULL,
    size bigint NOT NULL,
    mtime bigint NOT NULL,
    tag bytea,
    stream bigint NOT NULL,
    start bigint NOT NULL
);
CREATE TABLE public.history (
    dir bytea NOT NULL,
    name bytea NOT NULL,
    mode bigint NOT NULL,
    size bigint NOT NULL,
    mtime bigint NOT NULL,
    tag bytea,
    stream bigint NOT NULL,
    start bigint NOT NULL,
    event bigint NOT NULL,
    cause bigint NOT NULL,
    retired bigint NOT NULL
);
CREATE TABLE public.packs (
    id bigint NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    delete_after bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.parts (
    stream bigint NOT NULL,
    start bigint NOT NULL,
    digest bytea NOT NULL
);
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    token bytea NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE public.shares (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    dir bytea NOT NULL,
    name bytea NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE public.store (
    only_row integer DEFAULT 1 NOT NULL,
    id text NOT NULL,
    chunk_size bigint NOT NULL,
    paired bigint DEFAULT 0 NOT NULL,
    next_number bigint DEFAULT 1 NOT NULL,
    gc_paused bigint DEFAULT 0 NOT NULL,
    last_gc bigint DEFAULT 0 NOT NULL,
    last_backup bigint DEFAULT 0 NOT NULL,
    CONSTRAINT store_only_row_check CHECK ((only_row = 1))
);
CREATE TABLE public.store_migrations (
    version integer NOT NULL
);
CREATE TABLE public.tokens (
    name text NOT NULL,
    hash bytea NOT NULL,
    writable bigint NOT NULL,
    created bigint NOT NULL
);
CREATE TABLE public.uploads (
    id text NOT NULL,
    stream bigint NOT NULL,
    kind text NOT NULL,
    expires bigint NOT NULL,
    fence bigint DEFAULT 0 NOT NULL,
    settled bigint DEFAULT 0 NOT NULL,
    tail bytea,
    path bytea,
    size bigint DEFAULT 0 NOT NULL,
    mtime bigint DEFAULT 0 NOT NULL
);
INSERT INTO public.chunks VALUES ('\x3f17b5527267a3d6009a938c44228552eddfb8e61b83f5ceec6c3e5f7983e12c', 4, 548, 1412, 31966, 0);
INSERT INTO public.chunks VALUES ('\x466ec281d99f35a9cc3559463126ee25684770821a2e17fbe4a86dd78ac42624', 7, 0, 12, 12, 0);
INSERT INTO public.chunks VALUES ('\x593e0aa9ccb231e25b7ae0868539e1a739ddcde963285d3e3247b33256604bae', 4, 38, 500, 500, 0);
INSERT INTO public.chunks VALUES ('\x5b55a7d3c216a8a9e8045e87e36522b113e02b12206f677d14ba55bd80d61615', 4, 3580, 4727, 168186, 0);
INSERT INTO public.chunks VALUES ('\x6a65113bd440b8d5c260e63d78108be92b3215d7ec7bf55a6eacd5909bd973d9', 4, 0, 17, 17, 0);
INSERT INTO public.chunks VALUES ('\xa2eef948a4bd592d8332e6e1a90089c8a0526d60aa07a17e967a65a9959a79ae', 2, 0, 11, 11, 0);
INSERT INTO public.chunks VALUES ('\xa859c1198d69e635a868b337216913df319113c1315cdd69ff8eb460ee5f62de', 4, 17, 9, 9, 0);
INSERT INTO public.chunks VALUES ('\xac83fab4321e6455aa66babdb86043733605093bbbf6f89aaa2ef6e444b5a1c6', 4, 8307, 1210, 45715, 0);
INSERT INTO public.chunks VALUES ('\xbc1f407a11c9377c8b9b13f956b279c8462775105eb958fc9ae3c40de87cc96e', 4, 538, 10, 10, 0);
INSERT INTO public.chunks VALUES ('\xd45d0d963fd39dd0640b257e31cd8089fe8a50a47a034f15dcf22fd87b0be374', 4, 26, 12, 12, 0);
INSERT INTO public.chunks VALUES ('\xdec82ae899f29ee358b65ead5901b4379d0ec15f0fcf49c450ad64e8b6734d47', 4, 2765, 815, 25718, 0);
INSERT INTO public.chunks VALUES ('\xf3c2afd9a7fd71247ec5e82888ffd1b5201901f9756d60e943f447c6d0521b7e', 4, 1960, 805, 25305, 0);
INSERT INTO public.entries VALUES ('\x2f', '\x74726565', 16877, 0, 1798209616625924718, NULL, 0, 0);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x636166e9', 33188, 17, 1798209616537168253, '\x6a65113bd440b8d5c260e63d78108be92b3215d7ec7bf55a6eacd5909bd973d9', 3, 0);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x656d707479', 33188, 0, 1798209616537168253, '\xaf1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262', 3, 17);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x686f6c6c6f77', 16877, 0, 1798209616537224118, NULL, 0, 0);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x6c696e6b', 41471, 9, 1798209616537268572, '\xa859c1198d69e635a868b337216913df319113c1315cdd69ff8eb460ee5f62de', 3, 17);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x6c6f6773', 16877, 0, 1798209616537937106, NULL, 0, 0);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x6e6f7465732e747874', 33188, 12, 1798209616537937106, '\xd45d0d963fd39dd0640b257e31cd8089fe8a50a47a034f15dcf22fd87b0be374', 3, 26);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x72616e646f6d2e62696e', 33188, 500, 1798209616538088860, '\x593e0aa9ccb231e25b7ae0868539e1a739ddcde963285d3e3247b33256604bae', 3, 38);
INSERT INTO public.entries VALUES ('\x2f747265652f', '\x72756e2e7368', 33256, 10, 1700000000123456789, '\xbc1f407a11c9377c8b9b13f956b279c8462775105eb958fc9ae3c40de87cc96e', 3, 538);
INSERT INTO public.entries VALUES ('\x2f747265652f6c6f67732f', '\x6269672e6c6f67', 33188, 296890, 1798209616537322713, '\xfebccbfc04a5df8a9ee73afc1546863d6ac01fe2c3a2866d09558842848afad5', 3, 548);
INSERT INTO public.entries VALUES ('\x2f747265652f6c6f67732f', '\x7477696e2e6c6f67', 33188, 296890, 1798209616537937106, '\xfebccbfc04a5df8a9ee73afc1546863d6ac01fe2c3a2866d09558842848afad5', 3, 297438);
INSERT INTO public.history VALUES ('\x2f747265652f', '\x6e6f7465732e747874', 33188, 11, 1798209616625924718, '\xa2eef948a4bd592d8332e6e1a90089c8a0526d60aa07a17e967a65a9959a79ae', 1, 0, 5, 0, 1798209616717053493);
INSERT INTO public.history VALUES ('\x2f', '\x62696e6e6564', 16877, 0, 1798209616729635164, NULL, 0, 0, 8, 1, 1798209616743388844);
INSERT INTO public.history VALUES ('\x2f62696e6e65642f', '\x6f6c642e747874', 33188, 12, 1798209616729635164, '\x466ec281d99f35a9cc3559463126ee25684770821a2e17fbe4a86dd78ac42624', 6, 0, 8, 2, 1798209616743388844);
INSERT INTO public.packs VALUES (2, 'packs/da/1-0766e1823b7e0d349809b3', 63, 0);
INSERT INTO public.packs VALUES (4, 'packs/61/3-88053caf3c4d6888e5fda2', 9929, 0);
INSERT INTO public.packs VALUES (7, 'packs/9c/6-666890d5232d707a0cea2c', 64, 0);
INSERT INTO public.parts VALUES (3, 548, '\x3f17b5527267a3d6009a938c44228552eddfb8e61b83f5ceec6c3e5f7983e12c');
INSERT INTO public.parts VALUES (3, 297438, '\x3f17b5527267a3d6009a938c44228552eddfb8e61b83f5ceec6c3e5f7983e12c');
INSERT INTO public.parts VALUES (6, 0, '\x466ec281d99f35a9cc3559463126ee25684770821a2e17fbe4a86dd78ac42624');
INSERT INTO public.parts VALUES (3, 38, '\x593e0aa9ccb231e25b7ae0868539e1a739ddcde963285d3e3247b33256604bae');
INSERT INTO public.parts VALUES (3, 83537, '\x5b55a7d3c216a8a9e8045e87e36522b113e02b12206f677d14ba55bd80d61615');
INSERT INTO public.parts VALUES (3, 380427, '\x5b55a7d3c216a8a9e8045e87e36522b113e02b12206f677d14ba55bd80d61615');
INSERT INTO public.parts VALUES (3, 0, '\x6a65113bd440b8d5c260e63d78108be92b3215d7ec7bf55a6eacd5909bd973d9');
INSERT INTO public.parts VALUES (1, 0, '\xa2eef948a4bd592d8332e6e1a90089c8a0526d60aa07a17e967a65a9959a79ae');
INSERT INTO public.parts VALUES (3, 17, '\xa859c1198d69e635a868b337216913df319113c1315cdd69ff8eb460ee5f62de');
INSERT INTO public.parts VALUES (3, 251723, '\xac83fab4321e6455aa66babdb86043733605093bbbf6f89aaa2ef6e444b5a1c6');
INSERT INTO public.parts VALUES (3, 548613, '\xac83fab4321e6455aa66babdb86043733605093bbbf6f89aaa2ef6e444b5a1c6');
INSERT INTO public.parts VALUES (3, 538, '\xbc1f407a11c9377c8b9b13f956b279c8462775105eb958fc9ae3c40de87cc96e');
INSERT INTO public.parts VALUES (3, 26, '\xd45d0d963fd39dd0640b257e31cd8089fe8a50a47a034f15dcf22fd87b0be374');
INSERT INTO public.parts VALUES (3, 57819, '\xdec82ae899f29ee358b65ead5901b4379d0ec15f0fcf49c450ad64e8b6734d47');
INSERT INTO public.parts VALUES (3, 354709, '\xdec82ae899f29ee358b65ead5901b4379d0ec15f0fcf49c450ad64e8b6734d47');
INSERT INTO public.parts VALUES (3, 32514, '\xf3c2afd9a7fd71247ec5e82888ffd1b5201901f9756d60e943f447c6d0521b7e');
INSERT INTO public.parts VALUES (3, 329404, '\xf3c2afd9a7fd71247ec5e82888ffd1b5201901f9756d60e943f447c6d0521b7e');
INSERT INTO public.shares VALUES (9, '\x97dabce8464f5dda792610e2d462c9820198242a331640f76534243e76008bda', '\x2f747265652f', '\x6e6f7465732e747874', 1798814416796511575);
INSERT INTO public.store VALUES (1, '3FCKJPWUYEY3CDJXPOPNNIUCWZ', 65536, 1, 4294967308, 0, 0, 0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.tokens VALUES ('environment', '\x22d3f7fb1b5bb653a96c326272f3225e71a2cc6357c8aa053a32c30bf0aee45b', 1, 1798209616516268548);
INSERT INTO public.tokens VALUES ('reader', '\x14b2fe9308b1b524693927ae239c0f54fdd714889f12add47349e0a152530d69', 0, 1798209616773184457);
INSERT INTO public.uploads VALUES ('KDLXOLLJ6PFXMNSKAFMXKJE7RT', 10, 'resumable', 0, -1, 0, NULL, NULL, 0, 0);
INSERT INTO public.uploads VALUES ('J2MW6DUJHDNPO2XOAHWHNEIMA6', 11, 'backup', 0, -1, 0, NULL, NULL, 0, 0);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (dir, name);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (event, dir, name);
ALTER TABLE ONLY public.packs
    ADD CONSTRAINT packs_name_key UNIQUE (name);
ALTER TABLE ONLY public.packs
    ADD CONSTRAINT packs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (stream, start);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.shares
    ADD CONSTRAINT shares_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.shares
    ADD CONSTRAINT shares_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.store_migrations
    ADD CONSTRAINT store_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (id);
CREATE INDEX chunks_by_pack ON public.chunks USING btree (pack);
CREATE INDEX chunks_damaged ON public.chunks USING btree (damaged) WHERE (damaged = 1);
CREATE INDEX history_by_cause ON public.history USING btree (cause, event);
CREATE INDEX history_by_path ON public.history USING btree (dir, name);
CREATE INDEX parts_by_digest ON public.parts USING btree (digest);
