CREATE TABLE IF NOT EXISTS {events} (
    org_id     text        NOT NULL,
    event_id   text        NOT NULL,
    state      text        NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'done', 'gave_up')),
    body       bytea,                              -- dropped once the event is done
    attempts   integer     NOT NULL DEFAULT 0,
    last_error text        NOT NULL DEFAULT '',
    due_at     timestamptz NOT NULL DEFAULT now(),
    touched_at timestamptz NOT NULL DEFAULT now(), -- when the last copy came or the last attempt ended
    PRIMARY KEY (org_id, event_id)
);
CREATE INDEX IF NOT EXISTS {name}_due ON {events} (due_at) WHERE state = 'pending';
CREATE INDEX IF NOT EXISTS {name}_ended ON {events} (state, touched_at) WHERE state <> 'pending';

-- The newest version handled of each request. Never purged: an older status can come at any time.
CREATE TABLE IF NOT EXISTS {events}_requests (
    org_id     text   NOT NULL,
    request_id text   NOT NULL,
    sequence   bigint NOT NULL,
    PRIMARY KEY (org_id, request_id)
);
