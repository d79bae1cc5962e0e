"""Inspectors' decisions. They stand beside the machine's verdict, and never replace it."""

from fluxglow.records.database import Database


def decisions_json(db: Database, sequence: int) -> list[str]:
    """Oldest first."""
    return [
        row[0] for row in db.rows("SELECT json FROM decisions WHERE sequence = ? ORDER BY number", sequence)
    ]
