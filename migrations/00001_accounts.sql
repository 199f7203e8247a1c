-- +goose Up
CREATE TABLE kurier.orgs (
    id         text COLLATE "C" PRIMARY KEY,
    name       text NOT NULL,
    language   text NOT NULL DEFAULT 'en',
    version    bigint NOT NULL,
    created_at timestamptz NOT NULL,
    deleted_at timestamptz,
    require_two_step boolean NOT NULL DEFAULT false
);
CREATE INDEX orgs_version ON kurier.orgs (version);
CREATE INDEX orgs_two_step ON kurier.orgs (id) WHERE require_two_step;

-- One row. Its lock makes versions rise in commit order, which a sequence would not.
CREATE TABLE kurier.org_version (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    latest bigint NOT NULL
);
INSERT INTO kurier.org_version (latest) VALUES (0);

-- A user is someone whose address was proven by mail, or vouched for by whoever runs the server.
CREATE TABLE kurier.users (
    email         text COLLATE "C" PRIMARY KEY,
    name          text NOT NULL DEFAULT '',
    language      text NOT NULL DEFAULT '',
    password_hash text NOT NULL DEFAULT '',
    operator      boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL,
    totp_secret   bytea,                        -- encrypted; NULL without two-step sign-in
    totp_step     bigint NOT NULL DEFAULT 0,    -- the last time step whose code was used
    recovery_codes bytea[] NOT NULL DEFAULT '{}' -- hashes of those still unused
);

-- Who an address was at an OpenID Connect provider when it first signed in there.
CREATE TABLE kurier.identities (
    email   text COLLATE "C" NOT NULL REFERENCES kurier.users ON DELETE CASCADE,
    issuer  text COLLATE "C" NOT NULL,
    subject bytea NOT NULL,
    PRIMARY KEY (email, issuer)
);

-- A sign-in that waits for its code. It is no session, so nothing can take it for one.
CREATE TABLE kurier.challenges (
    token_hash   bytea PRIMARY KEY,
    email        text COLLATE "C" NOT NULL,
    new_password text NOT NULL,
    expires_at   timestamptz NOT NULL
);
CREATE INDEX challenges_email ON kurier.challenges (email);

-- A member need not be a user yet. One who joined by a copied link is a guest: the name, language
-- and password stay here, where they count for this organisation alone.
CREATE TABLE kurier.members (
    org_id         text COLLATE "C" NOT NULL REFERENCES kurier.orgs ON DELETE CASCADE,
    email          text COLLATE "C" NOT NULL,
    role           text NOT NULL CHECK (role IN ('viewer', 'admin', 'owner')),
    guest_name     text NOT NULL DEFAULT '',
    guest_language text NOT NULL DEFAULT '',
    guest_password text NOT NULL DEFAULT '',
    created_at     timestamptz NOT NULL,
    joined_at      timestamptz,
    PRIMARY KEY (org_id, email)
);
CREATE INDEX members_email ON kurier.members (email);

CREATE TABLE kurier.sessions (
    token_hash bytea PRIMARY KEY,
    kind       text NOT NULL CHECK (kind IN ('user', 'guest', 'portal')),
    email      text COLLATE "C" NOT NULL,
    org_ids    text[] COLLATE "C" NOT NULL, -- all that a guest's or portal session reaches
    role       text NOT NULL,               -- role, name and language: of a portal session
    name       text NOT NULL,
    language   text NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_email ON kurier.sessions (email);

CREATE TABLE kurier.links (
    id         bigint PRIMARY KEY,
    kind       text NOT NULL,
    email      text COLLATE "C" NOT NULL,
    org_id     text COLLATE "C" NOT NULL,
    role       text NOT NULL,
    name       text NOT NULL,
    language   text NOT NULL,
    next       text NOT NULL,
    created_by text NOT NULL
);
CREATE INDEX links_email ON kurier.links (email);

-- A mailed link gets a token each time that its mail is offered to the server, since a try that
-- seemed to fail may have arrived. Using one of them ends all.
CREATE TABLE kurier.link_tokens (
    token_hash bytea PRIMARY KEY,
    link_id    bigint NOT NULL REFERENCES kurier.links ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX link_tokens_link ON kurier.link_tokens (link_id);

CREATE TABLE kurier.throttles (
    subject   bytea PRIMARY KEY,
    tries     integer NOT NULL,
    resets_at timestamptz NOT NULL
);

CREATE TABLE kurier.api_keys (
    org_id       text COLLATE "C" NOT NULL, -- empty for a platform key
    id           bigint NOT NULL UNIQUE,
    name         text NOT NULL,
    key_hash     bytea NOT NULL UNIQUE,
    hint         text NOT NULL,
    manage       boolean NOT NULL,
    created_at   timestamptz NOT NULL,
    last_used_at timestamptz,
    PRIMARY KEY (org_id, id)
);

CREATE TABLE kurier.audit_log (
    org_id     text COLLATE "C" NOT NULL, -- empty for what concerns no organisation
    id         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    actor_kind text NOT NULL,
    actor_name text NOT NULL,
    action     text NOT NULL,
    target     text NOT NULL,
    detail     text NOT NULL,
    at         timestamptz NOT NULL,
    PRIMARY KEY (org_id, id)
);
