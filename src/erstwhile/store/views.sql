-- What `erstwhile sql` offers, as docs/reference/sql.md describes it. The views are temporary, so they are no part of the
-- store's format. Each hides the table of its name, and shows the rows that stand today.

CREATE TEMP VIEW changes AS
SELECT position, id, iso(at) AS at, actor, channel, authority, verb, reason, certainty, batch, model, accepted_by
FROM main.changes;

CREATE TEMP VIEW records AS
SELECT id, rev, kind, type, title, text, fields, tags, aliases, world, project, status, publisher, confidence,
    importance, pinned, author, authority, iso(at) AS at, since AS position
FROM main.records WHERE until IS NULL AND status != 'undone';

CREATE TEMP VIEW versions AS
SELECT id, rev, kind, type, title, text, fields, status, since AS position, until AS replaced_at_position
FROM main.records;

CREATE TEMP VIEW claims AS
SELECT id, rev, type, text,
    (SELECT coalesce(nullif(title, ''), text) FROM main.records WHERE id = claim.subject AND +until IS NULL) AS subject,
    relation,
    (SELECT coalesce(nullif(title, ''), text) FROM main.records WHERE id = claim.object AND +until IS NULL) AS object,
    value, claim.subject AS subject_id, claim.object AS object_id, world, project, status, confidence, author,
    iso(at) AS at, since AS position
FROM main.records AS claim WHERE kind = 'claim' AND until IS NULL AND status != 'undone';

CREATE TEMP VIEW assertions AS
SELECT id, record, stance, speaker, iso(said_at) AS said_at, valid_from, valid_until, wording, passage, quote, url,
    "commit", path, authority, since AS position
FROM main.assertions WHERE until IS NULL;

CREATE TEMP VIEW passages AS
SELECT id, record, ordinal, locator, speaker, iso(at) AS at, text, since AS position, step, outcome, turn, origin
FROM main.passages WHERE until IS NULL;

CREATE TEMP VIEW links AS
SELECT id, kind, source, target, target_rev, iso(at) AS at, authority, since AS position
FROM main.links WHERE until IS NULL;

CREATE TEMP VIEW proposals AS
SELECT id, iso(at) AS at, actor, channel, project, summary, reason, certainty, state, iso(expires) AS expires_at,
    iso(decided_at) AS decided_at, decided_by, comment, change
FROM main.proposals;

CREATE TEMP VIEW usage AS
SELECT id, helped, iso(last_at) AS last_at FROM main.usage;
