"""Debian's PostgreSQL, on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import free_port


class Postgres:
    def __init__(self, *, durable=False):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        assert programs, "PostgreSQL is not installed; `make test` installs it"
        self._bin, self._durable = programs[-1].parent, durable
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self.url = f"postgresql://plant@127.0.0.1:{self.port}/postgres"
        self._user = None if os.geteuid() else "postgres"  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=plant", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")

    def _run(self, program, *words, check=True):
        command = [self._bin / program, "-D", self.folder, *words]
        subprocess.run(command, user=self._user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")
        return self

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)
