"""Single values that the station keeps for itself and its console."""

from fluxglow.records.connection import Connection

ASSISTED = "assisted"  # for people: which parts wait for an inspector, and how to qualify


def fact(db: Connection, name: str) -> str | None:
    value: str | None = db.value("SELECT value FROM facts WHERE name = ?", name)
    return value


def set_fact(db: Connection, name: str, value: str | None) -> None:
    if value != fact(db, name):
        db.write("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)
