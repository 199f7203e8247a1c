CREATE TABLE kyc_requests (
    id      text   PRIMARY KEY,
    status  text   NOT NULL,
    version bigint NOT NULL
);
CREATE TABLE handled_events (
    id         text        PRIMARY KEY,
    handled_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE cursors (
    feed   text PRIMARY KEY,
    cursor text NOT NULL
);
