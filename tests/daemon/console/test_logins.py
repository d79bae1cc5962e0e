import os

import pytest
from fastapi import HTTPException

from fluxglow.console import users
from fluxglow.console.logins import Logins
from fluxglow.console.users import add_user, remove_user
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.users import read_users
from tests.daemon.console.support import PASSWORD
from tests.support.station import Daemon


def test_the_command_keeps_hashes_that_only_the_station_can_read(cli, tmp_path, mfl_model):
    daemon = Daemon(tmp_path / "station", mfl_model, 1883)
    if os.geteuid() == 0:
        os.chown(daemon.folder, 4321, 4321)
    assert cli("users", "add", "--config", daemon.config, "Zoë", input=f"{PASSWORD}\r\n").returncode == 0
    assert cli("users", "list", "--config", daemon.config).stdout == "Zoë\n"
    file = daemon.state / users.FILE
    assert PASSWORD not in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    assert file.stat().st_uid == daemon.state.stat().st_uid == daemon.folder.stat().st_uid
    assert Logins(daemon.state, 1).verify(" ZOE\u0308", PASSWORD, "here").name == "Zoë"
    assert cli("users", "remove", "--config", daemon.config, "zoë").returncode == 0
    assert read_users(daemon.state) == {}


@pytest.mark.parametrize(
    ("name", "password"), [("", PASSWORD), ("a\x1b", PASSWORD), ("a:b", PASSWORD), ("a", "short")]
)
def test_bad_names_and_passwords_are_refused(tmp_path, name, password):
    with pytest.raises(FluxglowError):
        add_user(tmp_path, name, password)
    assert read_users(tmp_path) == {}


def test_wrong_passwords_lock_a_name_for_a_minute(tmp_path):
    add_user(tmp_path, "ada", PASSWORD)
    now = [0]
    logins = Logins(tmp_path, 100, lambda: now[0])
    assert [logins.verify("ada", "wrong", "here") for _ in range(5)] == [None] * 5
    with pytest.raises(HTTPException, match="wait a minute"):
        logins.verify("ADA", PASSWORD, "here")
    assert logins.verify("ada", PASSWORD, "elsewhere")
    now[0] = 61
    assert logins.verify("ada", PASSWORD, "here")


def test_a_session_ends_with_time_a_new_password_or_its_user(tmp_path):
    add_user(tmp_path, "ada", PASSWORD)
    now = [0]
    logins = Logins(tmp_path, 100, lambda: now[0])
    user = logins.verify("ada", PASSWORD, "here")
    token = logins.open(user)
    assert logins.session(token).user == user
    now[0] = 100
    assert logins.session(token) is None
    token = logins.open(user)
    add_user(tmp_path, "ada", "another password")
    assert logins.session(token) is None
    assert logins.verify("ada", PASSWORD, "here") is None
    token = logins.open(read_users(tmp_path)["ada"])
    remove_user(tmp_path, "ada")
    assert logins.session(token) is None


def test_a_new_password_leaves_a_login_its_rights(cli, tmp_path, mfl_model):
    daemon = Daemon(tmp_path / "station", mfl_model, 1883)
    add_user(daemon.state, "Wall", PASSWORD, view_only=True)

    def add(*options):
        cli("users", "add", "--config", daemon.config, *options, "wall", input="another password")
        return read_users(daemon.state)["wall"]

    assert (add().view_only, add("--inspector").view_only) == (True, False)
    assert Logins(daemon.state, 1).verify("wall", "another password", "here").name == "Wall"


def test_a_wall_screen_outlasts_time_and_a_restart_but_not_a_new_password_or_logging_out(tmp_path):
    wall = add_user(tmp_path, "wall", PASSWORD, view_only=True)
    logins = Logins(tmp_path, 100, lambda: 0)
    kept, closed = logins.open(wall), logins.open(wall)
    logins.close(closed)
    restarted = Logins(tmp_path, 100, lambda: 10**8)
    assert (restarted.session(kept).user, restarted.session(closed)) == (wall, None)
    assert kept not in (tmp_path / "screens.json").read_text()
    add_user(tmp_path, "wall", "another password")
    assert restarted.session(kept) is None
