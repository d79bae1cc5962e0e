"""Where the host, a share or a broker does not behave as one would think."""

import socket
import sqlite3
import threading
from contextlib import closing

import pytest

from fluxglow.connectors.mqtt.broker import Will, connect
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.faults import BrokerError
from fluxglow.records.backup import back_up
from fluxglow.records.database import DATABASE, Database, RecordsError
from fluxglow.sources.folder import mount
from tests.support.broker import free_port


def test_too_old_a_sqlite_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(RecordsError, match=r"3\.35 or later"):
        Database(tmp_path, write=True)
    assert not list(tmp_path.iterdir())


def test_sqlite_never_opens_a_file_in_the_backups_folder(tmp_path, monkeypatch):
    opened, real = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **how: opened.append(str(path)) or real(path, **how))
    (state := tmp_path / "state").mkdir()
    with closing(Database(state, write=True)) as db:
        assert back_up(db, tmp_path / "smb") == 0
    assert (tmp_path / "smb" / DATABASE).exists() and not list(state.glob(".backup*"))
    assert not [path for path in opened if "smb" in path]


def test_a_bind_mount_counts_as_mounted(tmp_path, monkeypatch):
    (inbox := tmp_path / "the inbox").mkdir()
    point = str(inbox).replace(" ", "\\040")
    for name, line in (
        ("FSTAB", f"/srv/scans {point} none bind 0 0"),
        ("MOUNTS", "1 0 8:1 / / rw - ext4 a rw"),
    ):
        monkeypatch.setattr(mount, name, tmp_path / name)
        (tmp_path / name).write_text(line)
    with pytest.raises(mount.UnmountedError):
        mount.Mount(inbox, tmp_path).verify()
    mount.MOUNTS.write_text(f"36 1 8:1 /srv/scans {point} rw - ext4 /dev/sda1 rw")
    mount.Mount(inbox, tmp_path).verify()


def test_each_connect_packet_has_a_will_of_its_own():
    def hang_up_on_two():
        for _ in range(2):
            with listener.accept()[0] as client:
                packets.append(client.recv(1000))

    def will():
        wills.append(f"life {len(wills)}".encode())
        return Will("death", wills[-1], retain=False)

    packets, wills, config = [], [], MqttConfig(port=free_port())
    with pytest.raises(BrokerError):
        connect(config, will=will)
    with socket.create_server(config.address) as listener, pytest.raises(BrokerError):
        threading.Thread(target=hang_up_on_two, daemon=True).start()
        connect(config, will=will)
    assert [packet[-6:] for packet in packets] == wills == [b"life 0", b"life 1"]
