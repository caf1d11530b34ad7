-- The current format, in SQL that SQLite and PostgreSQL share. A new store is made from this file;
-- an older one is brought to it by the migrations.
--
-- Ledger rows are versions. One is visible from position `since` until just before position `until`,
-- so a change's operations are the rows that it opened and closed. Times are microseconds since the
-- epoch, UTC. An absent string is ''. A column `code` holds JSON: how the checkout stood when the row was said.

CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);

CREATE TABLE changes (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    channel TEXT NOT NULL,
    authority TEXT NOT NULL,
    verb TEXT NOT NULL,
    reason TEXT NOT NULL,
    certainty DOUBLE PRECISION,
    batch TEXT NOT NULL,
    model TEXT NOT NULL,
    accepted_by TEXT NOT NULL,
    project TEXT NOT NULL DEFAULT ''
);
CREATE INDEX changes_at ON changes (at);
CREATE INDEX changes_batch ON changes (batch);

CREATE TABLE records (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    rev INTEGER NOT NULL,
    subject TEXT NOT NULL,
    relation TEXT NOT NULL,
    object TEXT NOT NULL,
    world TEXT NOT NULL,
    project TEXT NOT NULL,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    publisher TEXT NOT NULL,
    confidence DOUBLE PRECISION,
    importance DOUBLE PRECISION,
    pinned INTEGER NOT NULL,
    author TEXT NOT NULL,
    authority TEXT NOT NULL,
    untrusted INTEGER NOT NULL,
    at BIGINT NOT NULL,
    tags TEXT NOT NULL,
    aliases TEXT NOT NULL,
    title TEXT NOT NULL,
    value TEXT NOT NULL,
    fields TEXT NOT NULL,
    text TEXT NOT NULL,
    code TEXT NOT NULL DEFAULT ''
);
CREATE INDEX records_id ON records (id);
CREATE INDEX records_since ON records (since);
CREATE INDEX records_until ON records (until) WHERE until IS NOT NULL;
CREATE INDEX records_subject ON records (subject, relation);
CREATE INDEX records_object ON records (object);
CREATE INDEX records_type ON records (type);
CREATE INDEX records_project ON records (project);
CREATE INDEX records_world ON records (world);
CREATE INDEX records_status ON records (status);

CREATE TABLE passages (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    record TEXT NOT NULL,
    ordinal INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    locator TEXT NOT NULL,
    speaker TEXT NOT NULL,
    at BIGINT,
    origin TEXT NOT NULL,
    text TEXT NOT NULL,
    step TEXT NOT NULL DEFAULT '',
    outcome TEXT NOT NULL DEFAULT '',
    turn TEXT NOT NULL DEFAULT '',
    code TEXT NOT NULL DEFAULT ''
);
CREATE INDEX passages_id ON passages (id);
CREATE INDEX passages_since ON passages (since);
CREATE INDEX passages_until ON passages (until) WHERE until IS NOT NULL;
CREATE INDEX passages_record ON passages (record, ordinal);
CREATE INDEX passages_origin ON passages (origin);

CREATE TABLE assertions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    record TEXT NOT NULL,
    speaker TEXT NOT NULL,
    said_at BIGINT NOT NULL,
    ordinal INTEGER NOT NULL,
    stance TEXT NOT NULL,
    successor TEXT NOT NULL,
    wording TEXT NOT NULL,
    valid_from TEXT NOT NULL,
    valid_until TEXT NOT NULL,
    passage TEXT NOT NULL,
    quote TEXT NOT NULL,
    url TEXT NOT NULL,
    "commit" TEXT NOT NULL,
    path TEXT NOT NULL,
    authority TEXT NOT NULL,
    code TEXT NOT NULL DEFAULT ''
);
CREATE INDEX assertions_id ON assertions (id);
CREATE INDEX assertions_since ON assertions (since);
CREATE INDEX assertions_until ON assertions (until) WHERE until IS NOT NULL;
CREATE INDEX assertions_record ON assertions (record);
CREATE INDEX assertions_passage ON assertions (passage);

CREATE TABLE links (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    target_rev INTEGER NOT NULL,
    at BIGINT NOT NULL,
    authority TEXT NOT NULL
);
CREATE INDEX links_id ON links (id);
CREATE INDEX links_since ON links (since);
CREATE INDEX links_until ON links (until) WHERE until IS NOT NULL;
CREATE INDEX links_source ON links (source);
CREATE INDEX links_target ON links (target, kind);

CREATE TABLE marks (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    authority TEXT NOT NULL
);
CREATE INDEX marks_id ON marks (id);
CREATE INDEX marks_since ON marks (since);
CREATE INDEX marks_until ON marks (until) WHERE until IS NOT NULL;
CREATE INDEX marks_name ON marks (kind, name);

-- Hashes of what a version of a record can be looked up by: identity, names, tags, fields.
CREATE TABLE facets (facet TEXT NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (facet, version));

-- Changes that are not committed yet, and what the owner decided. `steps` and `diff` are JSON that holds text.
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    channel TEXT NOT NULL,
    model TEXT NOT NULL,
    project TEXT NOT NULL,
    reason TEXT NOT NULL,
    certainty DOUBLE PRECISION,
    summary TEXT NOT NULL,
    untrusted INTEGER NOT NULL,
    state TEXT NOT NULL,
    expires BIGINT NOT NULL,
    decided_at BIGINT,
    decided_by TEXT NOT NULL,
    comment TEXT NOT NULL,
    change TEXT NOT NULL,
    altered TEXT NOT NULL,
    pins TEXT NOT NULL,
    alters TEXT NOT NULL,
    steps TEXT NOT NULL,
    diff TEXT NOT NULL,
    code TEXT NOT NULL DEFAULT ''
);
CREATE INDEX proposals_state ON proposals (state, expires);
CREATE INDEX proposals_change ON proposals (change);
-- A key is a digest of one thing that a proposal asks for.
CREATE TABLE proposal_keys (key TEXT NOT NULL, proposal TEXT NOT NULL, PRIMARY KEY (key, proposal));

-- Outside the ledger: how often agents said that a record or a passage helped, and when it last did or was retrieved.
CREATE TABLE usage (id TEXT PRIMARY KEY, helped INTEGER NOT NULL, last_at BIGINT NOT NULL);
-- Outside the ledger: searches that found nothing good, if the owner has them logged, and when someone last reflected.
CREATE TABLE missed_queries (key TEXT NOT NULL, text TEXT NOT NULL, expires BIGINT NOT NULL);
CREATE INDEX missed_queries_key ON missed_queries (key);
CREATE TABLE last_reflection (position INTEGER NOT NULL);
-- Outside the ledger: the last few calls, each with what it was given, and when they were last cleared.
CREATE TABLE traces (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    tool TEXT NOT NULL,
    actor TEXT NOT NULL,
    channel TEXT NOT NULL,
    position INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    arguments TEXT NOT NULL,
    reply TEXT NOT NULL,
    reply_chars INTEGER NOT NULL,
    omitted TEXT NOT NULL,
    ids TEXT NOT NULL,
    stages TEXT NOT NULL
);
CREATE TABLE traces_cleared (at BIGINT NOT NULL);

-- Outside the ledger: the vault's files as the last sync saw them, and where that sync got to.
CREATE TABLE vault_files (
    path TEXT PRIMARY KEY,
    size BIGINT NOT NULL,
    mtime_ns BIGINT NOT NULL,
    inode BIGINT NOT NULL,
    hash TEXT NOT NULL,
    key TEXT NOT NULL,
    generated INTEGER NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX vault_files_key ON vault_files (key);
CREATE TABLE vault_state (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The rest is the search index, which follows the ledger and can be rebuilt from it.

CREATE TABLE index_state (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Dense numbers for records, so that a filter becomes a mask over an array.
CREATE TABLE numbers (number INTEGER PRIMARY KEY, record TEXT NOT NULL UNIQUE);

-- One searchable text. That of a passage is `text` (its heading) followed by the passage's own.
CREATE TABLE entries (
    key INTEGER PRIMARY KEY,
    until INTEGER,
    traits BYTEA NOT NULL,
    record TEXT NOT NULL,
    passage TEXT NOT NULL,
    assertion TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX entries_record ON entries (record);
CREATE INDEX entries_until ON entries (until) WHERE until IS NOT NULL;

CREATE TABLE speakers (name TEXT NOT NULL, code BIGINT NOT NULL, PRIMARY KEY (name, code));

-- Keywords. The newest postings wait in one block for each change; a segment has one block for each bucket.
CREATE TABLE fresh_postings (last_entry INTEGER PRIMARY KEY, block BYTEA NOT NULL);
CREATE TABLE segments (number INTEGER PRIMARY KEY, last_entry INTEGER NOT NULL);
CREATE TABLE postings (key INTEGER PRIMARY KEY, block BYTEA NOT NULL);

CREATE TABLE unembedded (entry INTEGER PRIMARY KEY);
CREATE TABLE vectors (entry INTEGER PRIMARY KEY, vector BYTEA NOT NULL);
-- An entry's key and its vector's signs, in order of arrival, so that readers load only what is new.
CREATE TABLE sketches (key INTEGER PRIMARY KEY, sketch BYTEA NOT NULL);

-- The entries that hold a claim's own sentence. They have keywords and sketches apart from the rest, so that
-- finding a new claim's look-alikes never reads a passage. Worlds, projects and terms are hashes.
CREATE TABLE sentences (
    entry INTEGER PRIMARY KEY,
    since INTEGER NOT NULL,
    world BIGINT NOT NULL,
    project BIGINT NOT NULL,
    judged INTEGER NOT NULL DEFAULT 0  -- 1 once the pair judge has seen it beside its neighbours, 2 if only screened
);
CREATE INDEX sentences_unjudged ON sentences (entry) WHERE judged = 0;
CREATE TABLE sentence_terms (term BIGINT NOT NULL, entry INTEGER NOT NULL, PRIMARY KEY (term, entry));
CREATE TABLE sentence_sketches (key INTEGER PRIMARY KEY, sketch BYTEA NOT NULL);

-- Pairs of sentences that resemble each other, each stored in both directions.
CREATE TABLE lookalikes (
    entry INTEGER NOT NULL,
    other INTEGER NOT NULL,
    closeness DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (entry, other)
);

-- What the pair judge said of two entries, in the order in which they were said. `part` is empty for their whole texts.
CREATE TABLE judgements (
    earlier INTEGER NOT NULL,
    later INTEGER NOT NULL,
    part TEXT NOT NULL,
    label TEXT NOT NULL,
    replaces DOUBLE PRECISION NOT NULL,
    both_hold DOUBLE PRECISION NOT NULL,
    same DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (earlier, later, part)
);
CREATE INDEX judgements_by_later ON judgements (later, label);
