-- The words of one part of a thread's log, folded by the platform. `rowid` is the thread's `pk` times 2^20, plus the part.
CREATE VIRTUAL TABLE search USING fts5 (words, tokenize = 'ascii', detail = 'none', columnsize = 0);

CREATE TRIGGER search_follows_threads AFTER DELETE ON threads BEGIN
    DELETE FROM search WHERE rowid >= old.pk << 20 AND rowid < (old.pk + 1) << 20;
END;
