"""The archive's tables, which `docs/plant.md` describes for those who query them."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, DateTime, Index, Integer, MetaData, Table, Text

FORMAT = 1

metadata = MetaData()
# In the order of its bytes whatever the server's locale, so that an index finds the start of an id.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Counter = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts only in a column of that type


def _record(name: str, *columns: Column[Any] | Index) -> Table:
    return Table(
        name,
        metadata,
        Column("number", Counter, primary_key=True),
        Column("id", Key, nullable=False, unique=True),
        Column("station", Key, nullable=False),
        Column("time", DateTime(timezone=True), nullable=False),
        Column("sequence", BigInteger, nullable=False),
        *columns,
        Column("confirmed", Boolean, nullable=False),
        Column("json", Text, nullable=False),
    )


def _part() -> list[Column[Any]]:
    names = [Column(name, Text) for name in ("part", "part_number", "folder")]
    return [*names, Column("part_key", Key, nullable=False), Column("identity", Key, nullable=False)]


archive = Table("archive", metadata, Column("format", Integer, primary_key=True, autoincrement=False))
stations = Table(
    "stations",
    metadata,
    Column("name", Key, primary_key=True),
    Column("cursor", Text, nullable=False, default=""),
    Column("read_at", DateTime(timezone=True)),
    Column("result_digest", Text, nullable=False, default=""),
    Column("decision_digest", Text, nullable=False, default=""),
)
results = _record(
    "results",
    Column("epoch", Text),
    *_part(),
    Column("lot", Text),
    Column("lot_key", Key),
    Column("verdict", Text, nullable=False),
    Column("panel", Boolean, nullable=False),
    Column("system_check", Key),
    Column("digest", Text),
    Index("results_by_part", "part_key"),
    Index("results_by_lot", "lot_key"),
    Index("results_by_time", "time"),
    Index("results_by_station", "station", "sequence"),
)
decisions = _record(
    "decisions",
    Column("result", Key, nullable=False, index=True),
    Column("inspector", Text, nullable=False),
    Column("disposition", Text, nullable=False),
    Column("digest", Text),
)
dispositions = _record(
    "dispositions",
    Column("result", Key, nullable=False),
    *_part(),
    Column("disposition", Text, nullable=False),
    Column("why", Text, nullable=False),
    Index("dispositions_by_part", "part_key", "station", "identity", "number"),
)
checks = _record("checks", Column("passed", Boolean, nullable=False))
alerts = Table(
    "alerts",
    metadata,
    Column("station", Key, primary_key=True),
    Column("text", Text, primary_key=True),
    Column("time", DateTime(timezone=True), nullable=False),
)

BY_TOPIC = {"result": results, "decision": decisions, "disposition": dispositions, "check": checks}
PARTS_VIEW = """CREATE VIEW parts AS
    SELECT station, part, part_number, folder, part_key, identity, disposition, why, time, result, json
    FROM dispositions AS d WHERE NOT EXISTS (SELECT 1 FROM dispositions AS later
        WHERE later.part_key = d.part_key AND later.station = d.station AND later.identity = d.identity
        AND later.number > d.number)"""
