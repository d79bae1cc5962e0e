"""What has been done to a station: the commands that it obeyed, and each change of model or recipes."""

from fluxglow.domain.commands import Command
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database
from fluxglow.records.logbook import Note


class Recipes(Message):
    """All are by part number, as `part_key` folds it."""

    default: str | None  # a key of `hashes`
    hashes: dict[str, str]
    models: dict[str, str] = {}  # of those that have a model of their own

    def of(self, key: str) -> tuple[str | None, str | None]:
        return self.hashes.get(key), self.models.get(key)

    def differing(self, other: "Recipes") -> set[str]:
        return {key for key in self.hashes | other.hashes if self.of(key) != other.of(key)}

    def updated(self, before: "Recipes", now: "Recipes") -> "Recipes":
        """With each change between two readings of the files, and no other: a rollback stands."""
        hashes, models = (
            _updated(self.hashes, before.hashes, now.hashes),
            _updated(self.models, before.models, now.models),
        )
        default = self.default if before.default == now.default else now.default
        default = default if default in hashes else now.default
        if default and default not in hashes:
            hashes[default] = now.hashes[default]
        return Recipes(
            default=default, hashes=hashes, models={k: v for k, v in models.items() if k in hashes}
        )

    def with_one(self, key: str, recipe: str | None, model: str | None) -> "Recipes":
        hashes, models = (
            {name: sha256 for name, sha256 in (table | {key: own}).items() if sha256}
            for table, own in ((self.hashes, recipe), (self.models, model))
        )
        return Recipes(default=self.default if self.default in hashes else None, hashes=hashes, models=models)


def _updated(current: dict[str, str], before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    changed = {key for key in before | now if before.get(key) != now.get(key)}
    kept = {key: sha256 for key, sha256 in current.items() if key not in changed}
    return kept | {key: sha256 for key, sha256 in now.items() if key in changed}


class SetupRevision(Message):
    """The models and recipes in service, by their hashes."""

    model: str  # for the parts whose recipe names none; it may be `NO_MODEL`
    recipes: Recipes
    shadow: str | None = None
    shadows: dict[str, str] = {}  # of part numbers' own models
    undo: int | None = None  # the number of the revision that a rollback returns to
    undos: dict[str, int] = {}  # the same, for a rollback of one part number
    # The configured files as last read. Only a change in them overrides a swap or a rollback.
    model_file: str
    recipe_files: Recipes
    file_keys: dict[str, str] = {}  # the part number that each file was last seen to be for, by its name


def last_revision_number(db: Database) -> int | None:
    number: int | None = db.value("SELECT max(number) FROM setups")
    return number


def revision(db: Database, number: int) -> SetupRevision:
    return SetupRevision.model_validate_json(db.value("SELECT json FROM setups WHERE number = ?", number))


def last_revision(db: Database) -> SetupRevision | None:
    number = last_revision_number(db)
    return revision(db, number) if number else None


def add_revision(db: Database, added: SetupRevision) -> None:
    with db.transaction():
        db.write(
            "INSERT INTO setups (time, json) VALUES (?, ?)", timestamp(), json := added.model_dump_json()
        )
        db.notes.append(Note(setup=json))


def add_command(db: Database, command: Command) -> None:
    sql = "INSERT OR IGNORE INTO commands VALUES (?, ?, ?) RETURNING 1"
    if not db.write(sql, command.id, timestamp(), command.model_dump_json()):
        raise RefusedError("a command with this id has been heard before; give each a new one")
