-- Times are Unix milliseconds.

-- A row for each bridge, and for each leg of a replay that is under way.
CREATE TABLE bridges (
    name         TEXT PRIMARY KEY,
    -- 0 unless it is paused.
    paused_at    BIGINT NOT NULL DEFAULT 0,
    -- The pattern that made the bridge, if one did.
    family       TEXT NOT NULL DEFAULT '',
    -- 0 until the bridge has reached its destination, which may know better.
    generation   BIGINT NOT NULL DEFAULT 0,
    -- The identity of the source that the positions belong to.
    source       TEXT NOT NULL DEFAULT '',
    -- How many slots its lanes are dealt into.
    spread       BIGINT NOT NULL DEFAULT 1,
    -- How many there were, until those that are gone have been fenced.
    former       BIGINT NOT NULL DEFAULT 0,
    -- Rises with each change that every node must learn of.
    revision     BIGINT NOT NULL DEFAULT 0
);

-- A slot that is no longer used keeps its row, for its totals.
CREATE TABLE slots (
    bridge       TEXT NOT NULL REFERENCES bridges (name),
    slot         BIGINT NOT NULL,
    -- Each holder takes the next epoch, and an older one cannot save.
    epoch        BIGINT NOT NULL DEFAULT 1,
    -- The address that it last delivered a record to.
    reached      TEXT NOT NULL DEFAULT '',
    -- Writes between these times may have landed without a checkpoint. Both
    -- are 0 after a clean stop.
    unsure_from  BIGINT NOT NULL DEFAULT 0,
    unsure_until BIGINT NOT NULL DEFAULT 0,
    delivered    BIGINT NOT NULL DEFAULT 0,
    duplicates   BIGINT NOT NULL DEFAULT 0,
    filtered     BIGINT NOT NULL DEFAULT 0,
    missed       BIGINT NOT NULL DEFAULT 0,
    parked       BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (bridge, slot)
);

CREATE TABLE positions (
    bridge      TEXT NOT NULL REFERENCES bridges (name),
    lane        TEXT NOT NULL,
    seq         TEXT NOT NULL,
    next_offset BIGINT NOT NULL,
    time        BIGINT NOT NULL,
    closed      BOOLEAN NOT NULL,
    PRIMARY KEY (bridge, lane)
);

-- Groups of 16-byte ids that must not be delivered again before they expire.
CREATE TABLE seen (
    bridge  TEXT NOT NULL REFERENCES bridges (name),
    name    TEXT NOT NULL,
    expires BIGINT NOT NULL,
    ids     BLOB NOT NULL,
    PRIMARY KEY (bridge, name)
);
CREATE INDEX seen_by_expiry ON seen (bridge, expires);

CREATE TABLE gaps (
    bridge TEXT NOT NULL REFERENCES bridges (name),
    lane   TEXT NOT NULL,
    detail TEXT NOT NULL,
    time   BIGINT NOT NULL,
    PRIMARY KEY (bridge, lane, detail)
);

-- Dead letters with one cause. An address or name that does not apply is ''.
CREATE TABLE letter_groups (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    bridge      TEXT NOT NULL,
    queue       TEXT NOT NULL,
    origin      TEXT NOT NULL,
    destination TEXT NOT NULL,
    function    TEXT NOT NULL,
    writer      TEXT NOT NULL,
    cause       TEXT NOT NULL,
    pattern     TEXT NOT NULL,
    -- The bridge's rules kept part of its records from the destination.
    masked      BOOLEAN NOT NULL,
    note        TEXT NOT NULL DEFAULT '',
    first_at    BIGINT NOT NULL,
    last_at     BIGINT NOT NULL,
    last_id     BIGINT NOT NULL DEFAULT 0,
    UNIQUE (bridge, queue, origin, destination, function, writer, cause, pattern, masked)
);

CREATE TABLE letter_counts (
    group_id BIGINT NOT NULL REFERENCES letter_groups (id) ON DELETE CASCADE,
    state    BIGINT NOT NULL,
    letters  BIGINT NOT NULL,
    bytes    BIGINT NOT NULL,
    PRIMARY KEY (group_id, state)
);

-- How many letters failed in the five minutes from each time.
CREATE TABLE letter_trend (
    time     BIGINT NOT NULL,
    group_id BIGINT NOT NULL REFERENCES letter_groups (id) ON DELETE CASCADE,
    letters  BIGINT NOT NULL,
    -- Their ids lie between these, which spares a search by time the rest of the group.
    first_id BIGINT NOT NULL,
    last_id  BIGINT NOT NULL,
    PRIMARY KEY (group_id, time)
);

CREATE TABLE dead_letters (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    group_id      BIGINT NOT NULL,
    -- 0 open, 1 claimed by a replay, 2 replayed, 3 discarded, 4 gone from its queue.
    state         BIGINT NOT NULL DEFAULT 0,
    changed_at    BIGINT NOT NULL,
    -- The last replay that claimed it.
    replay_id     BIGINT NOT NULL DEFAULT 0,
    -- The letter whose replay came back as this one.
    returned_from BIGINT NOT NULL DEFAULT 0,
    -- Set while this is the copy of a message that is still in its queue.
    queued        BOOLEAN NOT NULL,
    expires_at    BIGINT NOT NULL,
    failed_at     BIGINT NOT NULL,
    -- The bridge that parked it, or the address that it was copied from.
    holder        TEXT NOT NULL,
    generation    BIGINT NOT NULL,
    lane          TEXT NOT NULL,
    seq           TEXT NOT NULL,
    record_offset BIGINT NOT NULL,
    -- The sum of the key, value and headers, so that lists need not read them.
    size          BIGINT NOT NULL,
    -- These are the parts of the delivery id. Unlike its hash they rise, which
    -- keeps inserts fast, and lets recovery find what lies past a checkpoint.
    UNIQUE (holder, generation, lane, seq, record_offset)
);
CREATE INDEX dead_letters_by_group ON dead_letters (group_id, state, id, failed_at);

-- The bulk of each letter. It is apart because a change of state rewrites a whole row.
CREATE TABLE letter_bodies (
    letter_id    INTEGER PRIMARY KEY,
    -- The record's own time, whole: Unix seconds and nanoseconds.
    record_secs  BIGINT NOT NULL,
    record_nanos BIGINT NOT NULL,
    has_key      BOOLEAN NOT NULL,
    tombstone    BOOLEAN NOT NULL,
    record_key   BLOB,
    -- JSON: what another system's letter says of the records that failed.
    foreign_part BLOB,
    value        BLOB,
    -- Names and values in turn, each after a varint: its length plus one, or 0 for no value.
    -- These and the detail hold stack traces, and come last so that a filter need not pass them.
    headers      BLOB,
    detail       TEXT NOT NULL
);

-- The dead-letter queues of other systems that have been loaded.
CREATE TABLE queues (
    address TEXT PRIMARY KEY,
    -- JSON: what the last load covered, and where the next one starts.
    load    BLOB NOT NULL
);

CREATE TABLE replays (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    state      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- JSON: what was asked for, and the controls.
    job        BLOB NOT NULL,
    sent       BIGINT NOT NULL DEFAULT 0,
    failed     BIGINT NOT NULL DEFAULT 0,
    gone       BIGINT NOT NULL DEFAULT 0,
    skipped    BIGINT NOT NULL DEFAULT 0,
    returned   BIGINT NOT NULL DEFAULT 0
);

-- Lists of letter ids, as varint differences: -1 is a replay's frozen set, and the
-- others are its legs, in the order of sending.
CREATE TABLE replay_lists (
    replay_id BIGINT NOT NULL REFERENCES replays (id) ON DELETE CASCADE,
    leg       BIGINT NOT NULL,
    ids       BLOB,
    PRIMARY KEY (replay_id, leg)
);

CREATE TABLE attempts (
    letter_id   BIGINT NOT NULL,
    replay_id   BIGINT NOT NULL,
    time        BIGINT NOT NULL,
    outcome     TEXT NOT NULL,
    destination TEXT NOT NULL,
    detail      TEXT NOT NULL,
    -- The letter as which it came back.
    returned_as BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (letter_id, replay_id)
) WITHOUT ROWID;
CREATE INDEX attempts_of_note ON attempts (replay_id) WHERE outcome <> 'sent';
CREATE INDEX attempts_amiss ON attempts (replay_id, letter_id) WHERE outcome IN ('failed', 'returned', 'gone');

-- Every version of the connections and bridges that were made in the dashboard.
CREATE TABLE definitions (
    kind    TEXT NOT NULL,
    name    TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- JSON, without secrets.
    spec    BLOB NOT NULL,
    -- Sealed with a key that is not in the database. Only the newest version has it.
    secrets BLOB,
    deleted BOOLEAN NOT NULL,
    author  TEXT NOT NULL,
    time    BIGINT NOT NULL,
    PRIMARY KEY (kind, name, version)
);

-- What each pattern last matched, so that its bridges start without a listing.
CREATE TABLE matches (
    family  TEXT PRIMARY KEY,
    -- JSON.
    matched BLOB NOT NULL
);

CREATE TABLE saved_searches (
    address TEXT NOT NULL,
    name    TEXT NOT NULL,
    -- The search as a URL's query, so that "15m" stays relative.
    query   TEXT NOT NULL,
    author  TEXT NOT NULL,
    time    BIGINT NOT NULL,
    PRIMARY KEY (address, name)
);

-- The temporary queues through which SNS topics are watched. A row is written before its
-- queue is made, and deleted after the queue is.
CREATE TABLE watches (
    queue   TEXT PRIMARY KEY,
    topic   TEXT NOT NULL,
    -- The account and region, since a connection's name may come to mean others.
    tenancy TEXT NOT NULL,
    -- The watcher keeps moving this on. Once it has passed, anyone removes the queue.
    expires BIGINT NOT NULL
);

-- The fan-out consumers that bridges may have registered. A row is deleted after its consumer is.
CREATE TABLE fan_outs (
    bridge TEXT NOT NULL,
    stream TEXT NOT NULL,
    PRIMARY KEY (bridge, stream)
);

-- The bridges that have a history, each with a hash of its settings.
CREATE TABLE watched (
    bridge TEXT PRIMARY KEY,
    digest TEXT NOT NULL
);

-- What a bridge did in the step milliseconds from each time.
CREATE TABLE history (
    bridge         TEXT NOT NULL,
    step           BIGINT NOT NULL,
    time           BIGINT NOT NULL,
    -- How much of the step was watched, and for how much of that arrivals were known.
    millis         BIGINT NOT NULL,
    arrived_millis BIGINT NOT NULL,
    arrived        DOUBLE PRECISION NOT NULL,
    delivered      BIGINT NOT NULL,
    bytes          BIGINT NOT NULL,
    -- The worst in the step, or -1 if it was not known.
    lag_records    BIGINT NOT NULL,
    lag_millis     BIGINT NOT NULL,
    PRIMARY KEY (bridge, step, time)
) WITHOUT ROWID;

CREATE TABLE marks (
    bridge TEXT NOT NULL,
    time   BIGINT NOT NULL,
    kind   TEXT NOT NULL,
    text   TEXT NOT NULL,
    PRIMARY KEY (bridge, time, kind)
);

-- The channels and rules that were made in the dashboard.
CREATE TABLE alert_settings (
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    -- JSON, without secrets.
    spec   BLOB NOT NULL,
    -- Sealed with a key that is not in the database.
    secret BLOB,
    PRIMARY KEY (kind, name)
);

-- Lists of names have a space between each two.
CREATE TABLE alerts (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    rule         TEXT NOT NULL,
    subject_type TEXT NOT NULL,
    subject      TEXT NOT NULL,
    connections  TEXT NOT NULL,
    path         TEXT NOT NULL,
    title        TEXT NOT NULL,
    detail       TEXT NOT NULL,
    fired_at     BIGINT NOT NULL,
    cleared_at   BIGINT NOT NULL,
    -- The channels that have a message about its firing.
    told         TEXT NOT NULL,
    -- The bridges of a family that those messages count.
    members      TEXT NOT NULL
);
CREATE UNIQUE INDEX alerts_open ON alerts (rule, subject_type, subject) WHERE cleared_at = 0;

-- The messages that their channels have yet to take.
CREATE TABLE alert_outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    channel    TEXT NOT NULL,
    body       BLOB NOT NULL,
    created_at BIGINT NOT NULL,
    attempts   BIGINT NOT NULL DEFAULT 0,
    next_at    BIGINT NOT NULL DEFAULT 0,
    failure    TEXT NOT NULL DEFAULT ''
);
CREATE INDEX alert_outbox_by_channel ON alert_outbox (channel, id);

CREATE TABLE silences (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    rule        TEXT NOT NULL,
    subject     TEXT NOT NULL,
    connections TEXT NOT NULL,
    ends_at     BIGINT NOT NULL,
    author      TEXT NOT NULL,
    comment     TEXT NOT NULL
);

CREATE TABLE users (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,
    -- The issuer and subject of someone who signs in with OIDC, or '' for a local user.
    subject    TEXT NOT NULL,
    -- An argon2id hash, or '' while there is no password.
    password   TEXT NOT NULL,
    -- JSON: roles, and the connections that they are limited to.
    grants     TEXT NOT NULL,
    -- Set if the grants make an admin of every connection.
    admin      BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX users_by_subject ON users (subject) WHERE subject <> '';

-- Sessions, API tokens and one-time links.
CREATE TABLE credentials (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    kind       TEXT NOT NULL,
    -- The SHA-256 of a random secret, which is not kept.
    hash       BLOB NOT NULL UNIQUE,
    user_id    BIGINT REFERENCES users (id) ON DELETE CASCADE,
    -- The token that made this one.
    parent_id  BIGINT REFERENCES credentials (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    grants     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX credentials_by_user ON credentials (user_id, kind);
CREATE INDEX credentials_by_parent ON credentials (parent_id);

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    time    BIGINT NOT NULL,
    who     TEXT NOT NULL,
    token   TEXT NOT NULL,
    address TEXT NOT NULL,
    action  TEXT NOT NULL,
    subject TEXT NOT NULL,
    count   BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_outcome ON audit (outcome, id);

-- The requests about replays that came with an Idempotency-Key.
CREATE TABLE idempotency_keys (
    who        TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- A hash of the request.
    request    BLOB NOT NULL,
    -- 0 while the request is under way.
    replay_id  BIGINT NOT NULL DEFAULT 0,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (who, name)
);

-- The remaining tables are empty on SQLite, which has one node.

-- A node's leases last as long as its row. It gets a new id each time that it joins.
CREATE TABLE nodes (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    version TEXT NOT NULL,
    leaving BOOLEAN NOT NULL DEFAULT FALSE,
    -- On the database's clock.
    joined  BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE leases (
    name   TEXT PRIMARY KEY,
    -- The leases of a family are spread evenly. One without a family stays where it is.
    family TEXT NOT NULL,
    node   TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,
    epoch  BIGINT NOT NULL,
    -- The node that has asked for it.
    heir   TEXT NOT NULL DEFAULT ''
);

-- Nodes poll these counters, and read again what one stands for when it has risen.
CREATE TABLE signals (
    topic   TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);

-- What one node asks of another, and then the reply. Both are JSON.
CREATE TABLE calls (
    id      TEXT PRIMARY KEY,
    caller  TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,
    callee  TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,
    topic   TEXT NOT NULL,
    request BLOB NOT NULL,
    reply   BLOB
);

-- What each node last said of its work, as JSON.
CREATE TABLE reports (
    node  TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,
    topic TEXT NOT NULL,
    body  BLOB NOT NULL,
    PRIMARY KEY (node, topic)
);

-- The mark in each local lake's folder, by which nodes know that they see the same one.
CREATE TABLE folders (
    name TEXT PRIMARY KEY,
    mark TEXT NOT NULL
);

-- Recent wrong passwords, by a hash of the name, by the place that they came from, and by both.
CREATE TABLE guesses (
    guesser TEXT PRIMARY KEY,
    n       BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);
