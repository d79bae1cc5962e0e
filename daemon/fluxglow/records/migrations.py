"""The database's format. Step N takes it from version N - 1 to N; a released step is never edited."""

import json
import re
import sqlite3

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.identity import part_key, skeleton, tails
from fluxglow.records.causes import FORMAT_1_INDICATION, FORMAT_1_REASON


def _append_only(table: str) -> str:
    return "".join(
        f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} are never changed'); END;"
        for change in ("UPDATE", "DELETE")
    )


def _format_1_causes(result_json: str) -> str:
    """Format 1 kept only sentences. Here, once, each is sorted by its view and by what it is about."""
    result = json.loads(result_json)
    rules = {indication["rule"] for indication in result["indications"]}
    causes = []
    for reason in result["reasons"]:
        view, text = re.fullmatch(r"(?:view (\d+): )?(.*)", reason, re.DOTALL).groups()  # type: ignore[union-attr]
        kind = (
            FORMAT_1_INDICATION if text in rules or re.fullmatch(r"and \d+ more", text) else FORMAT_1_REASON
        )
        cause = kind(text=text)
        causes.append((cause.in_view(int(view)) if view else cause).model_dump())
    return json.dumps(causes)


def _format_2_id(part: str) -> str:
    """Format 2 kept a file name's unseen characters as escapes, as in `SN-1\\r`."""
    return re.sub(r"\\(xa0|xad|u20[0-6][0-9a-f]|ufeff)|(\\[rnt])+$", "", part)


def add_functions(connection: sqlite3.Connection, *, ids_reused: bool) -> None:
    connection.create_function("part_key", 1, part_key)
    connection.create_function("skeleton", 1, skeleton)
    connection.create_function("tails", 1, lambda part: json.dumps(list(tails(part))))
    connection.create_function("format_2_id", 1, _format_2_id)
    connection.create_function("ids_reused", 0, lambda: ids_reused)
    connection.create_function("suspect", 2, lambda run, by: SUSPECT(result=run, check=by).model_dump_json())
    connection.create_function("format_1_causes", 1, _format_1_causes)
    connection.create_function("format_1_doubt", 1, lambda text: FORMAT_1_REASON(text=text).model_dump_json())


MIGRATIONS = [
    """
    -- A part is accepted once it has a row here. `id` becomes its result's id.
    CREATE TABLE parts (
        id TEXT PRIMARY KEY, time TEXT NOT NULL, part TEXT NOT NULL, recipe TEXT,
        sequence INTEGER,      -- null until it has a result
        plc_trigger INTEGER    -- set while the PLC has yet to acknowledge that result
    );
    CREATE INDEX parts_open ON parts (time) WHERE sequence IS NULL;
    CREATE INDEX parts_for_plc ON parts (sequence) WHERE plc_trigger IS NOT NULL;

    -- One view of a part. `ticket` names the request, so that a repeated one is not taken twice.
    CREATE TABLE shots (
        ticket TEXT PRIMARY KEY, part_id TEXT NOT NULL REFERENCES parts, view INTEGER NOT NULL,
        plc_trigger INTEGER, name TEXT NOT NULL, doubt TEXT, path TEXT, pruned TEXT,
        recoveries INTEGER NOT NULL DEFAULT 0,
        UNIQUE (part_id, view)
    );

    -- `digest` chains each row to the one before it.
    CREATE TABLE results (
        sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time TEXT NOT NULL,
        part TEXT NOT NULL COLLATE NOCASE, verdict TEXT NOT NULL, json TEXT NOT NULL, digest TEXT NOT NULL
    );
    CREATE INDEX results_by_part ON results (part, time, verdict);
    CREATE INDEX results_by_time ON results (time, verdict);
    CREATE INDEX results_by_verdict ON results (verdict, time);

    CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, sequence INTEGER NOT NULL REFERENCES results,
        json TEXT NOT NULL, digest TEXT NOT NULL
    );
    CREATE INDEX decisions_by_result ON decisions (sequence);

    -- Kept by triggers, so that the console never scans the results.
    CREATE TABLE tallies (verdict TEXT PRIMARY KEY, count INTEGER NOT NULL);
    INSERT INTO tallies VALUES ('pass', 0), ('fail', 0), ('review', 0);
    CREATE TABLE review_queue (sequence INTEGER PRIMARY KEY);
    CREATE TRIGGER result_added AFTER INSERT ON results BEGIN
        UPDATE tallies SET count = count + 1 WHERE verdict = NEW.verdict;
        INSERT INTO review_queue SELECT NEW.sequence WHERE NEW.verdict = 'review';
    END;
    CREATE TRIGGER decision_added AFTER INSERT ON decisions BEGIN
        DELETE FROM review_queue WHERE sequence = NEW.sequence;
    END;

    -- What the broker has yet to acknowledge.
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, topic TEXT NOT NULL,
        sequence INTEGER NOT NULL, payload TEXT NOT NULL
    );
    CREATE INDEX outbox_by_result ON outbox (sequence);

    CREATE TABLE commands (id TEXT PRIMARY KEY, time TEXT NOT NULL, json TEXT NOT NULL);
    CREATE TABLE setups (number INTEGER PRIMARY KEY, time TEXT NOT NULL, json TEXT NOT NULL);
    CREATE TABLE readings (number INTEGER PRIMARY KEY, time TEXT NOT NULL, json TEXT NOT NULL);
    CREATE TABLE system_checks (
        sequence INTEGER PRIMARY KEY REFERENCES results, id TEXT NOT NULL UNIQUE,
        passed INTEGER NOT NULL, baseline INTEGER NOT NULL, json TEXT NOT NULL
    );
    CREATE TABLE shadows (
        model TEXT NOT NULL, sequence INTEGER NOT NULL REFERENCES results,
        verdict TEXT NOT NULL, reasons TEXT NOT NULL, PRIMARY KEY (model, sequence)
    );
    """
    + "".join(map(_append_only, ("results", "decisions", "setups", "readings", "system_checks"))),
    """
    -- The event log. A result's payload is in `results`.
    CREATE TABLE events (
        number INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, topic TEXT NOT NULL,
        sequence INTEGER NOT NULL, payload TEXT
    );
    INSERT INTO events (time, topic, sequence) SELECT time, 'result', sequence FROM results ORDER BY sequence;
    INSERT INTO events (time, topic, sequence, payload)
        SELECT json_extract(json, '$.time'), 'decision', sequence, json FROM decisions ORDER BY number;
    INSERT INTO events (time, topic, sequence, payload)
        SELECT r.time, 'verdict', sequence,
            json_object('trigger_id', plc_trigger, 'sequence', sequence, 'verdict', verdict, 'part', r.part)
        FROM parts JOIN results AS r USING (sequence) WHERE plc_trigger IS NOT NULL ORDER BY sequence;
    CREATE INDEX events_by_result ON events (sequence, topic);

    -- A consumer is owed the events of its topics beyond its cursor, and those before it that are in `owed`.
    CREATE TABLE cursors (consumer TEXT PRIMARY KEY, topics TEXT NOT NULL, number INTEGER NOT NULL);
    CREATE TABLE owed (
        consumer TEXT NOT NULL, number INTEGER NOT NULL, time TEXT NOT NULL, PRIMARY KEY (consumer, number)
    ) WITHOUT ROWID;
    INSERT INTO cursors SELECT 'mqtt', '["result", "decision", "disposition"]', count(*) FROM events;
    INSERT INTO cursors SELECT 'plc', '["verdict"]', count(*) FROM events WHERE topic != 'verdict';
    INSERT OR IGNORE INTO owed SELECT 'mqtt', e.number, o.time FROM outbox AS o
        JOIN events AS e USING (sequence, topic) WHERE ifnull(e.payload = o.payload, 1);
    DROP TABLE outbox;
    DROP INDEX parts_for_plc;  -- from here on, `parts.plc_trigger` is simply the part's last trigger
    ALTER TABLE parts ADD COLUMN key TEXT;  -- its id as `part_key` folds it
    UPDATE parts SET key = part_key(part) WHERE sequence IS NULL;
    CREATE INDEX parts_in_hand ON parts (key) WHERE sequence IS NULL;
    DROP INDEX parts_open;

    -- What is searched and counted, a row for each result. All of it follows from the other tables.
    CREATE TABLE runs (
        sequence INTEGER PRIMARY KEY REFERENCES results,
        first INTEGER NOT NULL,       -- the sequence of the same part's first run
        part TEXT NOT NULL,           -- as `part_key` folds it
        time TEXT NOT NULL, verdict TEXT NOT NULL, panel INTEGER NOT NULL,
        conclusive INTEGER NOT NULL,  -- see `domain.disposition.Run`
        latest INTEGER NOT NULL DEFAULT 1, suspect INTEGER NOT NULL DEFAULT 0,
        disposition TEXT,             -- the part's; null for the panel
        recipe TEXT, scan_px INTEGER, -- the part number, and a scan's length
        causes TEXT                   -- for a result that was recorded without them
    );
    INSERT INTO runs (sequence, first, part, time, verdict, panel, conclusive, recipe, causes)
        SELECT sequence,
            CASE WHEN ids_reused() OR panel THEN sequence
                ELSE min(sequence) OVER (PARTITION BY folded, panel) END,
            folded, time, verdict, panel, 0, recipe, causes
        FROM (SELECT sequence, time, verdict, part_key(part) AS folded,
            sequence IN (SELECT sequence FROM system_checks) AS panel,
            json_extract(json, '$.recipe.part_number') AS recipe,
            CASE WHEN verdict != 'pass' THEN format_1_causes(json) END AS causes FROM results);
    -- Format 1 does not say whether a reason spoiled the image, so every indication stands.
    UPDATE runs SET conclusive = verdict != 'review' OR EXISTS
        (SELECT 1 FROM json_each(causes) WHERE json_extract(value, '$.code') = 'format_1_indication');
    CREATE INDEX runs_by_first ON runs (first);
    CREATE INDEX runs_by_part ON runs (part, time, verdict, disposition, panel);
    CREATE INDEX runs_by_time ON runs (time, verdict, disposition, panel, latest, part);
    CREATE INDEX runs_by_verdict ON runs (verdict, time, disposition, panel);
    CREATE INDEX runs_by_disposition ON runs (disposition, time, verdict, panel);
    CREATE INDEX runs_by_suspect ON runs (sequence) WHERE suspect;
    CREATE INDEX runs_by_recipe ON runs (recipe)
        WHERE scan_px AND (verdict != 'review' OR latest AND disposition = 'accepted');
    DROP INDEX results_by_part;
    DROP INDEX results_by_time;
    DROP INDEX results_by_verdict;

    -- Results by verdict, and parts by disposition. Neither these nor the queue hold the panel's runs.
    DROP TRIGGER result_added;
    UPDATE tallies SET count = count - (SELECT count(*) FROM runs WHERE panel AND verdict = tallies.verdict);
    DELETE FROM review_queue WHERE sequence IN (SELECT sequence FROM system_checks);
    ALTER TABLE tallies RENAME COLUMN verdict TO name;
    INSERT INTO tallies VALUES ('accepted', 0), ('rejected', 0), ('held', 0);
    CREATE TRIGGER run_added AFTER INSERT ON runs WHEN NOT NEW.panel BEGIN
        UPDATE tallies SET count = count + 1 WHERE name IN (NEW.verdict, NEW.disposition);
        DELETE FROM review_queue WHERE sequence IN (SELECT sequence FROM runs WHERE first = NEW.first);
        INSERT INTO review_queue SELECT NEW.sequence WHERE NEW.verdict = 'review';
    END;
    CREATE TRIGGER run_changed AFTER UPDATE OF disposition, latest ON runs BEGIN
        UPDATE tallies SET count = count - 1 WHERE OLD.latest AND name = OLD.disposition;
        UPDATE tallies SET count = count + 1 WHERE NEW.latest AND name = NEW.disposition;
    END;
    CREATE TABLE cause_tallies (code TEXT PRIMARY KEY, count INTEGER NOT NULL);

    -- The start of each image's hash, and of its pixels' fingerprint, with what it was first seen as.
    CREATE TABLE pictures (digest TEXT PRIMARY KEY, part TEXT NOT NULL, view INTEGER NOT NULL) WITHOUT ROWID;
    INSERT OR IGNORE INTO pictures
        SELECT substr(json_extract(value, '$.sha256'), 1, 32), part, json_extract(value, '$.view')
        FROM results, json_each(results.json, '$.images') ORDER BY sequence;
    UPDATE shots SET doubt = format_1_doubt(doubt) WHERE doubt IS NOT NULL;

    -- What has put runs in doubt afterwards. `event` is the log's last number at that moment.
    CREATE TABLE suspicions (
        number INTEGER PRIMARY KEY, sequence INTEGER NOT NULL REFERENCES results, time TEXT NOT NULL,
        event INTEGER NOT NULL, code TEXT NOT NULL, cause TEXT NOT NULL, UNIQUE (sequence, code)
    );
    INSERT INTO suspicions SELECT NULL, runs.sequence, json_extract(json, '$.time'),
            (SELECT max(number) FROM events), 'suspect', suspect(runs.sequence, spans.sequence)
        FROM (SELECT *, lag(sequence) OVER checks AS since, lag(passed) OVER checks AS was_good
            FROM system_checks WINDOW checks AS (ORDER BY sequence)) AS spans
        JOIN runs ON runs.sequence > since AND runs.sequence < spans.sequence WHERE was_good AND NOT passed;
    CREATE TABLE clearances (suspicion INTEGER PRIMARY KEY REFERENCES suspicions, json TEXT NOT NULL);

    -- Ages come from the host's uptime, which nobody can set.
    ALTER TABLE readings ADD COLUMN after_check INTEGER;
    ALTER TABLE readings ADD COLUMN boot TEXT;
    ALTER TABLE readings ADD COLUMN uptime_s REAL;
    ALTER TABLE system_checks ADD COLUMN boot TEXT;
    ALTER TABLE system_checks ADD COLUMN uptime_s REAL;
    ALTER TABLE system_checks ADD COLUMN seal INTEGER;
    -- The results up to `sequence` existed when the hosts had been up for `total_s` in all.
    CREATE TABLE milestones (
        total_s REAL NOT NULL, sequence INTEGER NOT NULL, boot TEXT, uptime_s REAL
    );
    INSERT INTO milestones (total_s, sequence)
        SELECT min(86400 * (julianday(max(time)) - min(julianday('now'),
            (SELECT julianday(time) FROM runs ORDER BY sequence DESC LIMIT 1))), 0), max(sequence)
        FROM runs GROUP BY substr(time, 1, 10) ORDER BY 1;
    """
    + "".join(map(_append_only, ("events", "suspicions", "clearances"))),
    """
    -- See `records.epochs`. A system check is in force only in its own epoch, which replaces its seal.
    CREATE TABLE epochs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE DEFAULT (lower(hex(randomblob(8)))),
        start INTEGER NOT NULL, after_event INTEGER NOT NULL, gap INTEGER NOT NULL DEFAULT 0,
        head TEXT  -- the name of its last entry in the logbook
    );
    INSERT INTO epochs (start, after_event) VALUES
        ((SELECT ifnull(max(sequence), 0) + 1 FROM results), (SELECT ifnull(max(number), 0) FROM events));
    ALTER TABLE system_checks DROP COLUMN seal;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
    ALTER TABLE parts ADD COLUMN folder TEXT NOT NULL DEFAULT '';
    ALTER TABLE parts ADD COLUMN plc_address TEXT;
    UPDATE parts SET key = part_key(part) WHERE sequence IS NULL;

    ALTER TABLE runs ADD COLUMN folder TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN skeleton TEXT;  -- of its id; see `domain.identity`
    UPDATE runs SET part = part_key(format_2_id(part)) WHERE part != part_key(format_2_id(part));
    UPDATE runs SET skeleton = skeleton(part);
    CREATE TABLE id_tails (tail TEXT, skeleton TEXT, PRIMARY KEY (tail, skeleton)) WITHOUT ROWID;
    INSERT OR IGNORE INTO id_tails SELECT value, skeleton FROM runs, json_each(tails(part));

    -- The runs whose part or meaning changes, with the disposition that the plant last heard.
    CREATE TABLE reconsidered (sequence INTEGER PRIMARY KEY, first INTEGER NOT NULL, previous TEXT);
    -- A part is now its part number and its id.
    INSERT INTO reconsidered SELECT sequence, own, disposition FROM (
        SELECT sequence, first, disposition, min(sequence) OVER (PARTITION BY part, number) AS own FROM (
            SELECT sequence, first, disposition, part, CASE WHEN min(key) OVER ids != max(key) OVER ids
                THEN key END AS number
            FROM (SELECT *, CASE WHEN recipe NOT NULL THEN part_key(recipe) END AS key FROM runs
                WHERE NOT panel AND NOT ids_reused()
                AND part IN (SELECT part FROM runs GROUP BY part HAVING count(*) > 1))
            WINDOW ids AS (PARTITION BY part)))
        WHERE own != first;
    -- Whatever was seen about a part now stands. These are the causes of format 2 that blame the part.
    CREATE TEMPORARY TABLE seen AS SELECT sequence FROM runs CROSS JOIN results USING (sequence)
        WHERE runs.verdict = 'review' AND NOT conclusive AND NOT panel AND (
            EXISTS (SELECT 1 FROM json_each(results.json, '$.indications')
                WHERE json_extract(value, '$.verdict') != 'pass')
            OR EXISTS (SELECT 1 FROM json_each(results.json, '$.causes')
                WHERE json_extract(value, '$.code') IN (
                'frame_flooded', 'too_many_marks', 'frame_unfamiliar', 'penetrant_pool', 'part_incomplete',
                'part_outline', 'holes_missing', 'hole_differs', 'sensor_railed', 'scan_clipped',
                'signals_too_many', 'signal_contrary', 'signal_unexplained', 'field_swell',
                'tube_gain_unsteady', 'tube_too_many_signals')));
    UPDATE runs SET conclusive = 1 WHERE sequence IN seen;
    INSERT OR IGNORE INTO reconsidered SELECT sequence, first, disposition FROM runs WHERE first IN (
        SELECT first FROM reconsidered UNION SELECT first FROM runs
        WHERE sequence IN (SELECT sequence FROM reconsidered UNION SELECT sequence FROM seen));
    DROP TABLE seen;
    UPDATE runs SET first = (SELECT first FROM reconsidered WHERE sequence = runs.sequence),
        disposition = NULL, latest = 1, suspect = 0 WHERE sequence IN (SELECT sequence FROM reconsidered);
    CREATE INDEX runs_by_part_number ON runs (recipe) WHERE recipe NOT NULL;
    CREATE INDEX runs_by_skeleton ON runs (skeleton) WHERE latest AND NOT panel;

    -- See `records.peers`. `event` is the log's last number when the finding was heard.
    ALTER TABLE runs ADD COLUMN pictures TEXT;  -- the view that each digest is of
    CREATE TABLE peers (station TEXT PRIMARY KEY, cursor TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE peer_findings (
        station TEXT NOT NULL, id TEXT NOT NULL, skeleton TEXT NOT NULL, json TEXT NOT NULL,
        event INTEGER NOT NULL, UNIQUE (station, id)
    );
    CREATE INDEX peer_findings_by_skeleton ON peer_findings (skeleton);

    -- See `records.process`.
    ALTER TABLE shots ADD COLUMN taken TEXT;  -- when its picture was taken, or reached the inbox
    CREATE TABLE process_facts (
        part_id TEXT NOT NULL REFERENCES parts, json TEXT NOT NULL, UNIQUE (part_id, json)
    );
    ALTER TABLE runs ADD COLUMN lot TEXT;  -- as `part_key` folds it
    CREATE INDEX runs_by_lot ON runs (lot, time, verdict, disposition, panel, latest) WHERE lot NOT NULL;

    -- See `records.oversight`.
    ALTER TABLE runs ADD COLUMN model TEXT;  -- the start of its hash
    ALTER TABLE runs ADD COLUMN oversight TEXT;
    ALTER TABLE runs ADD COLUMN would_pass INTEGER NOT NULL DEFAULT 0;
    UPDATE runs SET (model, oversight, would_pass) = (
        SELECT substr(json_extract(json, '$.model.sha256'), 1, 12),
            CASE WHEN verdict != 'pass' AND json_extract(json, '$.qualification') IS NULL THEN 'assisted' END,
            verdict = 'pass' OR json_extract(json, '$.causes[0].code') IS 'not_qualified'
        FROM results WHERE sequence = runs.sequence) WHERE NOT panel;
    CREATE INDEX runs_by_oversight ON runs (time) WHERE oversight NOT NULL;
    CREATE TABLE misses (sequence INTEGER PRIMARY KEY REFERENCES results, answer TEXT);
    """,
]
