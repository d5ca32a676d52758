-- Times are milliseconds since 1970. What people and models wrote is kept as JSON text, in which any
-- character is safe on both databases, and keys keep their order.

CREATE TABLE users (
    id         TEXT NOT NULL PRIMARY KEY,
    profile    TEXT,                       -- their name and language, as the app gave them
    last_news  INTEGER NOT NULL DEFAULT 0,
    active_at  INTEGER NOT NULL DEFAULT 0, -- of their threads that have been deleted
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- `kind` keeps namespaces apart, so that an app's id for a person can never name a phone number.
CREATE TABLE addresses (
    kind    TEXT NOT NULL,
    address TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    PRIMARY KEY (kind, address)
) STRICT, WITHOUT ROWID;
CREATE INDEX addresses_by_user ON addresses (user_id);

-- A user as one channel knows them.
CREATE TABLE contacts (
    id              TEXT NOT NULL PRIMARY KEY,
    channel         TEXT NOT NULL,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    address         TEXT,    -- in the one form by which it is matched
    spelling        TEXT,    -- the address as the provider last wrote it, which is how it is sent to
    handle          TEXT,    -- the provider's own id for the person
    previous_handle TEXT,
    name            TEXT,
    is_verified     INTEGER NOT NULL, -- a mail of theirs has been vouched for
    thread_id       TEXT,    -- where the conversation last went on
    heard_at        INTEGER, -- when they last wrote, which opens the window
    arrived_at      INTEGER, -- when that reached us, by our own clock
    active_at       INTEGER NOT NULL,
    paced_until     INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX contacts_by_address ON contacts (address, channel) WHERE address IS NOT NULL;
CREATE UNIQUE INDEX contacts_by_handle ON contacts (handle, channel) WHERE handle IS NOT NULL;
CREATE INDEX contacts_by_previous_handle ON contacts (previous_handle) WHERE previous_handle IS NOT NULL;
CREATE INDEX contacts_by_user ON contacts (user_id);

-- `key` is a keyed hash of a channel and an address, so that an opt-out can outlive its user.
CREATE TABLE opt_outs (
    key        TEXT NOT NULL,
    scope      TEXT NOT NULL CHECK (scope IN ('all', 'marketing')),
    is_out     INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    PRIMARY KEY (key, scope)
) STRICT, WITHOUT ROWID;

-- Callers choose `id`. Rows refer to the small, rising `pk`, which keeps recent writes on few pages.
CREATE TABLE threads (
    pk          INTEGER PRIMARY KEY AUTOINCREMENT, -- a worker may still hold that of one which was erased
    id          TEXT NOT NULL UNIQUE,
    agent       TEXT NOT NULL,
    user_id     TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    channel     TEXT,
    contact_id  TEXT REFERENCES contacts (id),
    root_id     TEXT,                       -- of a child: the thread that the person is in
    status      TEXT NOT NULL DEFAULT 'active' CHECK (status IN ('active', 'suspended', 'terminated')),
    taken_by    TEXT,                       -- the member of staff who has taken it over
    waiting_since INTEGER,                  -- it needs a person
    remind_at   INTEGER,                    -- when staff are reminded of their takeover or, with none, the user is told that nobody came
    suspend_at  INTEGER,                    -- only if its agent has a callback for that
    last_event  INTEGER NOT NULL DEFAULT 0,
    spoken_at   INTEGER,                    -- the time of its latest message
    indexed     INTEGER NOT NULL DEFAULT 0, -- `search` has its messages up to this event
    undone      INTEGER NOT NULL DEFAULT 0, -- a restore has replaced the messages up to this event
    is_quiet    INTEGER NOT NULL DEFAULT 0, -- the current turn is for a named message, which the user does not see
    input_event INTEGER NOT NULL DEFAULT 0, -- the current turn's input
    summary     INTEGER NOT NULL DEFAULT 0, -- the event that sums up all before `summed_up`, and that one too
    summed_up   INTEGER NOT NULL DEFAULT 0,
    seen        INTEGER NOT NULL DEFAULT 0, -- up to here its user's news has been told as activity
    notified    INTEGER NOT NULL DEFAULT 0, -- the same, as notifications
    has_context INTEGER NOT NULL DEFAULT 0, -- it has had rows in `context`
    last_turn   INTEGER NOT NULL DEFAULT 0,
    queued      INTEGER NOT NULL DEFAULT 0, -- turns waiting behind the current one
    deferred    INTEGER NOT NULL DEFAULT 0, -- its rows in deferred_messages
    turn_id     TEXT,                       -- the current turn
    node        TEXT,                       -- the server that has claimed that turn
    due_at      INTEGER NOT NULL DEFAULT 0, -- its place in the line for a slot: when it began plus `handicap`, or 0 if a caller waits
    handicap    INTEGER NOT NULL DEFAULT 0, -- for its user's other threads that were at work when this one set to it
    fence       INTEGER NOT NULL DEFAULT 0,
    attempts    INTEGER NOT NULL DEFAULT 0,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    CHECK (turn_id IS NOT NULL OR (node IS NULL AND queued = 0 AND deferred = 0))
) STRICT;
CREATE INDEX threads_by_user ON threads (user_id, pk);
CREATE INDEX threads_by_contact ON threads (contact_id) WHERE contact_id IS NOT NULL;
CREATE INDEX threads_waiting ON threads (waiting_since) WHERE waiting_since IS NOT NULL;
CREATE INDEX threads_to_remind ON threads (remind_at) WHERE remind_at IS NOT NULL;
CREATE INDEX threads_idle ON threads (suspend_at) WHERE suspend_at IS NOT NULL;
CREATE INDEX threads_at_work ON threads (user_id) WHERE turn_id IS NOT NULL;
CREATE INDEX threads_due ON threads (agent, attempts DESC, due_at) WHERE turn_id IS NOT NULL AND node IS NULL;

-- An address to which a code was sent for a thread's user. The code is a keyed hash of `id`.
CREATE TABLE links (
    id         TEXT NOT NULL PRIMARY KEY,
    thread_id  TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    address    TEXT NOT NULL,
    status     TEXT NOT NULL CHECK (status IN ('open', 'used', 'ended')),
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_thread ON links (thread_id);
CREATE INDEX links_by_expiry ON links (expires_at);

-- A thread's queue. `input` moves to the log when its turn starts. `origin` names the turn's or the run's operation
-- that sent it, so that it is sent once, and `caller_id` that turn or run if it waits.
CREATE TABLE turns (
    id            TEXT NOT NULL PRIMARY KEY,
    thread_pk     INTEGER NOT NULL REFERENCES threads (pk) ON DELETE CASCADE,
    number        INTEGER NOT NULL,
    status        TEXT NOT NULL CHECK (status IN ('queued', 'running', 'done', 'refused', 'failed', 'cancelled')),
    input         TEXT,
    origin        TEXT,
    caller_id     TEXT,
    caller        TEXT,
    trace         TEXT, -- the `traceparent` of what queued it, if tracing was on
    reply_event   INTEGER,
    error         TEXT,
    created_at    INTEGER NOT NULL,
    started_at    INTEGER,
    ended_at      INTEGER,
    UNIQUE (thread_pk, number),
    CHECK ((ended_at IS NULL) = (status IN ('queued', 'running')))
) STRICT;
CREATE INDEX turns_queued ON turns (thread_pk, number) WHERE status = 'queued';
CREATE UNIQUE INDEX turns_by_origin ON turns (origin) WHERE origin IS NOT NULL;
CREATE INDEX turns_awaited ON turns (caller_id) WHERE caller_id IS NOT NULL AND ended_at IS NULL;

-- What was accepted under an idempotency key, by that key within its scope.
CREATE TABLE receipts (
    key         TEXT NOT NULL PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    target_id   TEXT NOT NULL, -- the turn or the run that it went to
    created_at  INTEGER NOT NULL,
    expires_at  INTEGER        -- only of a provider's id, or if its target has been deleted
) STRICT, WITHOUT ROWID;
CREATE INDEX receipts_by_target ON receipts (target_id) WHERE target_id <> '';
CREATE INDEX receipts_by_expiry ON receipts (expires_at) WHERE expires_at IS NOT NULL;

-- The log. A thread's messages are its events named `message`; `detail` is what only the model sees.
-- Events for staff are also numbered across threads, in `notice`, and those for agents across a user's threads, in `news`.
CREATE TABLE events (
    thread_pk  INTEGER REFERENCES threads (pk) ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    turn_id    TEXT,
    run_id     TEXT,
    addressee  TEXT,
    notice     INTEGER,
    user_id    TEXT REFERENCES users (id) ON DELETE CASCADE,
    news       INTEGER,
    data       TEXT NOT NULL,
    detail     TEXT,
    created_at INTEGER NOT NULL,
    UNIQUE (thread_pk, number)
) STRICT;
CREATE UNIQUE INDEX events_for_staff ON events (notice) WHERE notice IS NOT NULL;
CREATE UNIQUE INDEX events_for_agents ON events (user_id, news) WHERE user_id IS NOT NULL;
CREATE INDEX events_without_thread ON events (run_id, number) WHERE thread_pk IS NULL;

-- What a thread's blocks are made of, besides events. A holding's `name` is its subject, and its `value` says why.
CREATE TABLE context (
    thread_id    TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    kind         TEXT NOT NULL CHECK (kind IN ('view', 'presence', 'holding', 'pin')),
    name         TEXT NOT NULL,
    value        TEXT NOT NULL,
    changed_by   TEXT, -- these two since the agent looked
    commented_by TEXT,
    marks        INTEGER NOT NULL DEFAULT 0,
    updated_at   INTEGER NOT NULL,
    PRIMARY KEY (thread_id, kind, name)
) STRICT;
CREATE INDEX context_held ON context (name) WHERE kind = 'holding';

-- Who gets the published events of a thread or a run: a thread as named messages, a run as signals.
CREATE TABLE subscriptions (
    source_id     TEXT NOT NULL,
    name          TEXT NOT NULL,
    subscriber_id TEXT NOT NULL,
    is_run        INTEGER NOT NULL,
    PRIMARY KEY (source_id, name, subscriber_id, is_run)
) STRICT, WITHOUT ROWID;
CREATE INDEX subscriptions_by_subscriber ON subscriptions (subscriber_id);

-- The log never changes, so a snapshot holds only a range of it, and a copy of the state.
CREATE TABLE snapshots (
    id         TEXT NOT NULL PRIMARY KEY,
    thread_id  TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    label      TEXT,
    undone     INTEGER NOT NULL,
    last_event INTEGER NOT NULL,
    state      TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX snapshots_by_thread ON snapshots (thread_id, id);

-- What was said during a turn by others than its agent, until that turn ends.
CREATE TABLE deferred_messages (
    thread_pk INTEGER NOT NULL REFERENCES threads (pk) ON DELETE CASCADE,
    number    INTEGER NOT NULL,
    data      TEXT NOT NULL,
    PRIMARY KEY (thread_pk, number)
) STRICT;

-- The wakes and questions that wait for a thread to be handed back.
CREATE TABLE held_back (
    pk        INTEGER PRIMARY KEY,
    thread_pk INTEGER NOT NULL REFERENCES threads (pk) ON DELETE CASCADE,
    data      TEXT NOT NULL
) STRICT;
CREATE INDEX held_back_by_thread ON held_back (thread_pk);

-- The notices that somebody has yet to deal with. An urgent one alerts staff at `alert_at`.
CREATE TABLE work (
    notice    INTEGER NOT NULL PRIMARY KEY,
    kind      TEXT NOT NULL CHECK (kind IN ('approval', 'turn', 'run', 'delivery', 'person', 'notice')),
    subject   TEXT NOT NULL, -- by which it is closed when its cause is gone
    is_urgent INTEGER NOT NULL,
    alert_at  INTEGER
) STRICT;
CREATE INDEX work_by_subject ON work (subject);
CREATE INDEX work_to_alert ON work (alert_at) WHERE alert_at IS NOT NULL;

-- A file with a `source` has yet to be fetched from its channel.
CREATE TABLE files (
    id         TEXT NOT NULL PRIMARY KEY,
    thread_id  TEXT REFERENCES threads (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    media_type TEXT NOT NULL,
    source     TEXT,
    created_at INTEGER NOT NULL,
    content    BLOB
) STRICT;
CREATE INDEX files_by_thread ON files (thread_id);

-- The providers' ids of users' messages, and the tokens of mail threads, by which later messages refer to them.
CREATE TABLE inbox (
    channel     TEXT NOT NULL,
    provider_id TEXT NOT NULL,
    thread_id   TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    excerpt     TEXT NOT NULL,
    PRIMARY KEY (channel, provider_id)
) STRICT;
CREATE INDEX inbox_by_thread ON inbox (thread_id);

-- The sends of one `lane`, which is a contact, go in order: of those queued, only one has a `due_at`. A held
-- send is out of that order, and is due when it must be looked at again. A send with a `payload` goes to a program,
-- and its lane is that program and a thread or a run.
CREATE TABLE outbox (
    pk              INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    channel         TEXT NOT NULL,
    lane            TEXT NOT NULL,
    thread_id       TEXT REFERENCES threads (id) ON DELETE CASCADE,
    event           INTEGER, -- the message; with none, the send is a linking code, or a template that announces others
    question_id     TEXT,
    announcement_id TEXT,
    terms           TEXT NOT NULL,
    status          TEXT NOT NULL
        CHECK (status IN ('queued', 'held', 'draft', 'sent', 'failed', 'forwarded', 'withdrawn', 'delivered', 'read')),
    error           TEXT,
    parts           INTEGER NOT NULL DEFAULT 0,
    due_at          INTEGER,
    node            TEXT,
    fence           INTEGER NOT NULL DEFAULT 0,
    attempts        INTEGER NOT NULL DEFAULT 0,
    created_at      INTEGER NOT NULL,
    payload         TEXT,
    CHECK (thread_id IS NOT NULL OR payload IS NOT NULL),
    CHECK (status IN ('queued', 'held') OR (due_at IS NULL AND node IS NULL))
) STRICT;
CREATE INDEX outbox_by_message ON outbox (thread_id, event);
CREATE INDEX outbox_queued ON outbox (lane, pk) WHERE status = 'queued';
CREATE UNIQUE INDEX outbox_heads ON outbox (lane) WHERE status = 'queued' AND due_at IS NOT NULL;
CREATE INDEX outbox_drafts ON outbox (thread_id) WHERE status = 'draft';
CREATE INDEX outbox_held ON outbox (lane) WHERE status = 'held';
CREATE INDEX outbox_held_questions ON outbox (question_id) WHERE status = 'held';
CREATE INDEX outbox_due ON outbox (channel, due_at) WHERE node IS NULL AND due_at IS NOT NULL;
CREATE INDEX outbox_relayed ON outbox (channel, id) WHERE payload IS NOT NULL;
CREATE INDEX outbox_claimed ON outbox (node) WHERE node IS NOT NULL;

-- Each request to a provider for one part of a send. One with no send is a status that came before its id.
CREATE TABLE tries (
    id          TEXT NOT NULL PRIMARY KEY,
    channel     TEXT NOT NULL,
    send_id     TEXT REFERENCES outbox (id) ON DELETE CASCADE,
    part        INTEGER NOT NULL,
    provider_id TEXT,
    status      TEXT NOT NULL CHECK (status IN ('begun', 'unknown', 'sent', 'failed', 'delivered', 'read')),
    error       TEXT,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL
) STRICT;
CREATE INDEX tries_by_send ON tries (send_id);
CREATE UNIQUE INDEX tries_by_provider_id ON tries (channel, provider_id) WHERE provider_id IS NOT NULL;

-- A run with no node is claimed once `wake_at` has come. `origin` names what started it, so that it starts once.
CREATE TABLE runs (
    id            TEXT NOT NULL PRIMARY KEY,
    workflow      TEXT NOT NULL,
    key           TEXT,
    origin        TEXT,
    parent_id     TEXT,                       -- the run that waits for its output
    hops          INTEGER NOT NULL,           -- how many runs and wakes led to it
    thread_id     TEXT REFERENCES threads (id) ON DELETE CASCADE,
    root_id       TEXT,                       -- if a child started it: the thread in which it speaks
    user_id       TEXT,
    turn_id       TEXT,
    trace         TEXT,                       -- the `traceparent` of what started it, if tracing was on
    status        TEXT NOT NULL CHECK (status IN ('running', 'parked', 'done', 'failed', 'cancelled')),
    input         TEXT NOT NULL,
    output        TEXT,
    error         TEXT,
    last_signal   INTEGER NOT NULL DEFAULT 0,
    wake_at       INTEGER,
    relayed_at    INTEGER,                    -- when an outside driver was last asked to advance it
    node          TEXT,
    fence         INTEGER NOT NULL DEFAULT 0,
    attempts      INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    cancelled_at  INTEGER,                    -- from then on, what runs is its clean-up
    CHECK (status IN ('running', 'parked') OR (wake_at IS NULL AND node IS NULL))
) STRICT;
CREATE UNIQUE INDEX runs_by_key ON runs (workflow, key) WHERE key IS NOT NULL;
CREATE UNIQUE INDEX runs_by_origin ON runs (origin) WHERE origin IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_unfinished ON runs (workflow) WHERE status IN ('running', 'parked');
CREATE INDEX runs_interrupted ON runs (workflow, attempts) WHERE node IS NULL AND attempts > 0;
CREATE INDEX runs_by_thread ON runs (thread_id, id) WHERE thread_id IS NOT NULL;
CREATE INDEX runs_due ON runs (workflow, wake_at) WHERE node IS NULL AND wake_at IS NOT NULL;
CREATE INDEX runs_claimed ON runs (node) WHERE node IS NOT NULL;

-- All that a run waits for but time: signals, answers, decisions and children's outputs.
CREATE TABLE signals (
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    taken_by   TEXT, -- the operation
    created_at INTEGER NOT NULL,
    PRIMARY KEY (run_id, number)
) STRICT;

-- Open questions and approvals. The answer goes to the run as the signal `signal`.
CREATE TABLE questions (
    id         TEXT NOT NULL PRIMARY KEY,
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    signal     TEXT NOT NULL,
    thread_id  TEXT NOT NULL,
    addressee  TEXT NOT NULL CHECK (addressee IN ('user', 'staff')),
    choices    TEXT NOT NULL,
    tool_call  TEXT,    -- of an approval
    sent_at    INTEGER, -- when it entered the log or, on a channel, left for the provider
    expires_at INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (run_id, signal)
) STRICT;
CREATE INDEX questions_by_thread ON questions (thread_id);

-- Each request to a model. Under a budget it is stored beforehand, with what it is likely to use, and until it has ended
-- `node` holds a reservation of what more it could. Costs are in billionths.
CREATE TABLE usage (
    id              TEXT NOT NULL PRIMARY KEY,
    day             TEXT NOT NULL, -- in the configured time zone
    model           TEXT NOT NULL,
    agent           TEXT,
    user_id         TEXT,
    thread_id       TEXT,
    turn_id         TEXT,
    run_id          TEXT,
    input_tokens    INTEGER NOT NULL,
    output_tokens   INTEGER NOT NULL,
    cached_tokens   INTEGER NOT NULL,
    cost            INTEGER,
    is_estimate     INTEGER NOT NULL,
    is_total        INTEGER NOT NULL DEFAULT 0, -- no request, but what a child has used, for its caller's sums
    reserved_tokens INTEGER,
    reserved_cost   INTEGER,
    node            TEXT,
    created_at      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_by_day ON usage (day);
CREATE INDEX usage_by_user ON usage (user_id, day) WHERE user_id IS NOT NULL;
CREATE INDEX usage_by_turn ON usage (turn_id) WHERE turn_id IS NOT NULL;
CREATE INDEX usage_by_run ON usage (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX usage_reserved ON usage (node) WHERE node IS NOT NULL;

-- The figures of days that are over, by agent. A day is known by its start, so a new time zone has new days.
CREATE TABLE days (
    starts_at INTEGER NOT NULL PRIMARY KEY,
    tallies   TEXT NOT NULL
) STRICT;

-- Up to when each cron schedule has been served.
CREATE TABLE schedules (
    name         TEXT NOT NULL PRIMARY KEY,
    served_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Staff. An account has no `password_hash` until its invitation is taken up.
CREATE TABLE accounts (
    id              TEXT NOT NULL PRIMARY KEY,
    name            TEXT NOT NULL,
    email           TEXT NOT NULL UNIQUE,
    role            TEXT NOT NULL CHECK (role IN ('admin', 'staff')),
    password_hash   TEXT,
    totp_secret     BLOB,
    new_totp_secret BLOB,             -- until a code confirms it
    totp_step       INTEGER NOT NULL, -- of the last code that was taken
    created_at      INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    hash       TEXT NOT NULL PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES accounts (id) ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One-time links that set a password. One with no account makes the first admin.
CREATE TABLE staff_links (
    id         TEXT NOT NULL PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    account_id TEXT REFERENCES accounts (id) ON DELETE CASCADE,
    mail_token TEXT, -- of one that was mailed: what any answer to that mail has in its headers
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE api_keys (
    id         TEXT NOT NULL PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

-- What staff have done. A row is written before its action, and gets its `status` afterwards.
CREATE TABLE audit (
    id         INTEGER PRIMARY KEY,
    author     TEXT NOT NULL,
    author_id  TEXT,
    action     TEXT NOT NULL,
    method     TEXT NOT NULL,
    path       TEXT NOT NULL,
    status     INTEGER,
    detail     TEXT,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX audit_by_path ON audit (path);

-- Made on first start, and shared by all nodes.
CREATE TABLE secrets (
    name  TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What a turn or a run has recorded, by name. A turn's entries go when it ends.
CREATE TABLE journal (
    owner      TEXT NOT NULL,
    name       TEXT NOT NULL,
    position   INTEGER NOT NULL,
    entry      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (owner, name)
) STRICT;

-- `scope` is `app`, `thread:<id>`, `user:<id>` or `channel:<id>`.
CREATE TABLE records (
    scope      TEXT NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    user_id    TEXT REFERENCES users (id) ON DELETE CASCADE, -- whom a record of the app is about
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (scope, key)
) STRICT;
CREATE INDEX records_by_user ON records (user_id) WHERE user_id IS NOT NULL;

-- Who changed or commented on the app's records and users' memory, and why. It outlives the record, so no version comes twice.
CREATE TABLE revisions (
    scope      TEXT NOT NULL,
    key        TEXT NOT NULL,
    number     INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    kind       TEXT NOT NULL CHECK (kind IN ('change', 'removal', 'comment')),
    author     TEXT NOT NULL,
    reason     TEXT NOT NULL,
    user_id    TEXT REFERENCES users (id) ON DELETE CASCADE,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (scope, key, number)
) STRICT;
CREATE INDEX revisions_by_user ON revisions (user_id) WHERE user_id IS NOT NULL;

-- A count within the window that starts at `window_start`; 0 is all time.
CREATE TABLE counters (
    name         TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    count        INTEGER NOT NULL,
    expires_at   INTEGER,
    PRIMARY KEY (name, window_start)
) STRICT, WITHOUT ROWID;
CREATE INDEX counters_by_expiry ON counters (expires_at) WHERE expires_at IS NOT NULL;

-- The servers that share this database. A claim lasts as long as its node's lease.
CREATE TABLE nodes (
    id          TEXT NOT NULL PRIMARY KEY,
    lease_until INTEGER NOT NULL,
    steady_at   INTEGER NOT NULL, -- before then it takes no other for dead, since it has just been out of reach itself
    offers      TEXT NOT NULL     -- its agents, workflows and channels
) STRICT, WITHOUT ROWID;

-- The jobs that one node does for all, such as watching a mailbox.
CREATE TABLE posts (
    name TEXT NOT NULL PRIMARY KEY,
    node TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
