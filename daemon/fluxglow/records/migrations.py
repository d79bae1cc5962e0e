"""The database's format. Step N takes it from version N - 1 to N; a released step is never edited."""


def _append_only(table: str) -> str:
    return "".join(
        f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} are never changed'); END;"
        for change in ("UPDATE", "DELETE")
    )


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
]
