"""What has been done to a station: the commands that it obeyed, and each change of model or recipes."""

from fluxglow.domain.commands import Command
from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.errors import RefusedError
from fluxglow.records.database import Database
from fluxglow.records.logbook import Note


class Recipes(Message):
    default: str | None  # a key of `hashes`
    hashes: dict[str, str]  # by part number, in lower case

    def updated(self, before: "Recipes", now: "Recipes") -> "Recipes":
        """With each change between two readings of the files, and no other: a rollback stands."""
        changed = {key for key in before.hashes | now.hashes if before.hashes.get(key) != now.hashes.get(key)}
        hashes = {key: sha256 for key, sha256 in self.hashes.items() if key not in changed}
        hashes |= {key: sha256 for key, sha256 in now.hashes.items() if key in changed}
        default = self.default if before.default == now.default else now.default
        default = default if default in hashes else now.default
        if default and default not in hashes:
            hashes[default] = now.hashes[default]
        return Recipes(default=default, hashes=hashes)


class SetupRevision(Message):
    """The model and recipes in service, by their hashes."""

    model: str
    recipes: Recipes
    shadow: str | None = None
    undo: int | None = None  # the number of the revision that a rollback returns to
    # The configured files as last read. Only a change in them overrides a swap or a rollback.
    model_file: str
    recipe_files: Recipes


def last_revision_number(db: Database) -> int | None:
    number: int | None = db.value("SELECT max(number) FROM setups")
    return number


def revision(db: Database, number: int) -> SetupRevision:
    return SetupRevision.model_validate_json(db.value("SELECT json FROM setups WHERE number = ?", number))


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
