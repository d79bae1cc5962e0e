"""Opening the archive. All that differs between SQLite and PostgreSQL is here, and in two column types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Insert, Table, create_engine, inspect, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from fluxglow.domain.errors import FluxglowError
from fluxglow.fleet.archive import tables
from fluxglow.runtime.network import is_loopback

FORMS = "write it as sqlite:///plant.db, or as postgresql://user@host/database"
# So that a server which has gone silent holds the watcher up for seconds, and not for a quarter of an hour.
PATIENCE = {"connect_timeout": "10", "tcp_user_timeout": "15000", "keepalives_idle": "10"}


class ArchiveError(FluxglowError):
    """The archive cannot be reached or written just now. Nothing of the transaction was kept."""


def _parse(given: str) -> URL:
    try:
        url = make_url(given.strip())
    except (ArgumentError, ValueError):  # the text may hold a password, so it is not repeated
        raise FluxglowError(f"--database is no URL; {FORMS}") from None
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:") and not url.host:
        return url
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise FluxglowError(f"--database names no SQLite file and no PostgreSQL database; {FORMS}")
    defaults = dict(PATIENCE)
    if url.host and not is_loopback(url.host) and "PGSSLMODE" not in os.environ:
        defaults["sslmode"] = "require"
    return url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})


class ArchiveDatabase:
    def __init__(self, given: str, *, create: bool) -> None:
        url = _parse(given)
        self.name = url.database or "the archive"
        self._is_sqlite = url.drivername == "sqlite"
        if self._is_sqlite and not (create or Path(self.name).is_file()):
            raise FluxglowError(f"{self.name}: there is no such file")
        self._engine = create_engine(url, hide_parameters=True)
        with self.transaction() as db:
            present = set(inspect(db).get_table_names())
            if tables.archive.name not in present:
                if not create or present & tables.metadata.tables.keys():
                    raise FluxglowError(
                        f"{self.name} is not an archive; `watch` makes one in an empty database"
                    )
                self._create(db)
            if (found := db.scalar(select(tables.archive.c.format))) != tables.FORMAT:
                raise FluxglowError(f"{self.name} has format {found}, which is not this version's; upgrade")

    def _create(self, db: Connection) -> None:
        if self._is_sqlite:
            db.execute(text("PRAGMA journal_mode = WAL"))  # so that no reader holds the watcher up
            db.execute(text("BEGIN"))  # Python's driver begins none for a change of schema
        tables.metadata.create_all(db)
        db.execute(text(tables.PARTS_VIEW))
        db.execute(tables.archive.insert().values(format=tables.FORMAT))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            raise ArchiveError(f"{self.name}: {' '.join(str(error.orig).split())[:300]}") from None

    def insert_new(self, table: Table) -> Insert:
        """Passes over the rows that are there already."""
        return (
            sqlite.insert(table) if self._is_sqlite else postgresql.insert(table)
        ).on_conflict_do_nothing()

    def close(self) -> None:
        self._engine.dispose()
