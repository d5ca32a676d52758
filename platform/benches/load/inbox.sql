-- {THREADS} threads from the last 90 days, half of them on WhatsApp, each of five turns and ten messages.
-- Each {WORD} is one of 32,768 made-up words, of which a few are common and most are rare.
CREATE TEMP TABLE people AS
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {THREADS})
SELECT n, printf('user_%032x', n) AS user_id, lower(hex(randomblob(16))) AS thread_id,
       CASE WHEN n % 2 = 0 THEN printf('contact_%032x', n) END AS contact_id,
       printf('+3519%08d', n * 7919 % 100000000) AS phone,
       json_extract('["Ana","Ben","Chloé","Dmitri","Émile","Fatima","Gül"]', printf('$[%d]', n % 7)) || ' ' || {WORD} AS name,
       unixepoch() * 1000 - 60000 - ({THREADS} - n) * (7776000000 / {THREADS}) AS time
FROM numbers;
CREATE TEMP TABLE rounds AS SELECT value AS round FROM json_each('[0, 1, 2, 3, 4]');

INSERT INTO users (id, profile, created_at)
SELECT user_id, CASE WHEN contact_id IS NULL THEN json_object('name', name) END, time FROM people;
INSERT INTO addresses (kind, address, user_id)
SELECT iif(contact_id IS NULL, 'app', 'phone'), iif(contact_id IS NULL, 'patient-' || n, phone), user_id FROM people;
INSERT INTO contacts (id, channel, user_id, address, name, is_verified, active_at, paced_until)
SELECT contact_id, 'whatsapp.main', user_id, phone, name, 0, time, time FROM people WHERE contact_id IS NOT NULL;
INSERT INTO threads (pk, id, agent, user_id, channel, contact_id, last_event, last_turn, waiting_since, created_at, updated_at, spoken_at)
SELECT n, thread_id, 'helper', user_id, iif(contact_id IS NULL, NULL, 'whatsapp.main'), contact_id, 15, 5,
       CASE WHEN n % 5000 = 0 THEN time END, time, time + 50000, time + 50000 FROM people;

INSERT INTO events (thread_pk, number, name, turn_id, data, created_at)
SELECT n, round * 3 + value, iif(value = 3, 'turn.done', 'message'), printf('turn_%031x%d', n, round),
       CASE value
           WHEN 1 THEN json_object('role', 'user', 'content', 'Could I move my ' || {WORD} || ' ' || {WORD} || ' to ' || {WORD} || '?')
           WHEN 2 THEN json_object('role', 'assistant', 'content', 'Of course. Your appointment for the ' || {WORD} || ' ' || {WORD}
               || ' is now on ' || {WORD} || ', and you should bring ' || {WORD} || ' and ' || {WORD} || ' with you.'
               || iif(n % 20000 = 1 AND round = 2, ' Mind the xylophone.', ''))
           ELSE '{}'
       END,
       time + round * 10000 + value
FROM people CROSS JOIN rounds CROSS JOIN json_each('[1, 2, 3]');
INSERT INTO turns (id, thread_pk, number, status, reply_event, created_at, started_at, ended_at)
SELECT printf('turn_%031x%d', n, round), n, round + 1, 'done', round * 3 + 2,
       time + round * 10000, time + round * 10000, time + round * 10000 + 1500 FROM people CROSS JOIN rounds;
INSERT INTO usage (id, day, model, agent, user_id, thread_id, turn_id, input_tokens, output_tokens, cached_tokens, is_estimate, created_at)
SELECT printf('call_%031x%d', n, round), date(time / 1000, 'unixepoch'), 'scripted/model', 'helper', user_id, thread_id,
       printf('turn_%031x%d', n, round), 900, 40, 0, 0, time FROM people CROSS JOIN rounds;
