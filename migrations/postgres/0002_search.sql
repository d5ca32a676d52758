-- The words of one part of a thread's log, folded by the platform. `rowid` is the thread's `pk` times 2^20, plus the part.
CREATE TABLE search (
    rowid     BIGINT PRIMARY KEY,
    thread_pk BIGINT GENERATED ALWAYS AS (rowid >> 20) STORED REFERENCES threads (pk) ON DELETE CASCADE,
    words     TEXT NOT NULL,
    vector    TSVECTOR GENERATED ALWAYS AS (array_to_tsvector(string_to_array(words, ' '))) STORED
);
CREATE INDEX search_by_thread ON search (thread_pk);
CREATE INDEX search_by_word ON search USING gin (vector);
