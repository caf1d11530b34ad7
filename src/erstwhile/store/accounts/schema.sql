-- The current format of the accounts, in SQL that SQLite and PostgreSQL share.
-- Times are microseconds since the epoch, UTC. An absent string is ''.

CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    spaces TEXT NOT NULL, -- JSON: the role in each, the default space first
    email TEXT NOT NULL,
    passphrase_hash TEXT NOT NULL,
    csrf TEXT NOT NULL, -- for the forms of one whom a proxy signed in, who has no session here
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX users_email ON users (email) WHERE email <> '';

-- A token of a headless agent or a device, or a person's consent to an app.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    spaces TEXT NOT NULL, -- JSON: the mode in each, the default space first
    user_id TEXT NOT NULL,
    client TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    used_at BIGINT,
    secret_hash TEXT UNIQUE
);

CREATE TABLE sessions (
    secret_hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Tries to sign in that failed or are under way, once under each thing that is limited.
CREATE TABLE attempts (
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (id, subject)
);
CREATE INDEX attempts_subject ON attempts (subject, at);

CREATE TABLE oauth_clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    redirect_uris TEXT NOT NULL, -- JSON
    secret_hash TEXT NOT NULL,
    caller TEXT NOT NULL, -- a hash of the network that registered it, until a person consents to it
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The code and the refresh tokens of one consent. They expire with its grant.
CREATE TABLE oauth_families (
    grant_id TEXT PRIMARY KEY,
    client_id TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    challenge TEXT NOT NULL,
    code_hash TEXT NOT NULL UNIQUE,
    stem_hash TEXT UNIQUE, -- of how all its refresh tokens begin; NULL until the code is used
    token_hash TEXT NOT NULL,
    previous_hash TEXT NOT NULL,
    salt TEXT NOT NULL, -- which made the present token from the previous one
    rotated_at BIGINT NOT NULL
);

-- One key signs. A retired one has lost its private half, and stays until its tokens have expired.
CREATE TABLE oauth_keys (
    id TEXT PRIMARY KEY,
    public_pem TEXT NOT NULL,
    private_pem TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);

-- When each user or token was last changed. A row outlives its user or token, and so records a revocation.
CREATE TABLE account_changes (id TEXT PRIMARY KEY, at BIGINT NOT NULL);
