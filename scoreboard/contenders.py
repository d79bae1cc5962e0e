"""Training and inspecting through the public commands, by this version or by the release."""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from scoreboard.sets import rows_of

ROOT = Path(__file__).parents[1]
RELEASE = "6104bb5"
SOURCES = ("daemon", "training")
NOT_STARTED = 2  # the exit code of a command that refused its input


@dataclass(frozen=True)
class Contender:
    name: str
    options: tuple[str, ...] = ()  # of `train`
    released: bool = False

    def source(self, cache: Path) -> Path:
        if not self.released:
            return ROOT
        if not (folder := cache / RELEASE).exists():
            packed = subprocess.run(
                ["git", "archive", RELEASE, *SOURCES], cwd=ROOT, capture_output=True, check=True
            )
            with tarfile.open(fileobj=BytesIO(packed.stdout)) as archive:
                archive.extractall(folder, filter="data")
        return folder

    def version(self, cache: Path) -> str:
        """Changes with the code, so that nothing stale is taken from the cache."""
        files = sorted(path for part in SOURCES for path in (self.source(cache) / part).rglob("fpi/*.py"))
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]

    def _run(self, cache: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        path = os.pathsep.join(str(self.source(cache) / part) for part in SOURCES)
        command = [Path(sys.executable).with_name("fluxglow"), *arguments]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)

    def train(self, cache: Path, folder: Path, seed: int, model: Path) -> None:
        """What `train` said is kept beside the model, which is not there if it refused the data."""
        panels = ["--panels", folder / "panels"] if (folder / "panels").exists() else []
        done = self._run(
            cache,
            "train",
            "fpi",
            folder / "train",
            "--out",
            model,
            "--seed",
            str(seed),
            *panels,
            *self.options,
        )
        if done.returncode not in (0, NOT_STARTED):
            raise RuntimeError(done.stderr)
        model.with_suffix(".txt").write_text(done.stdout + done.stderr)

    def inspect(self, cache: Path, folder: Path, model: Path) -> dict[str, dict[str, Any]]:
        """The result for each image of a data set, by its name."""
        rows, results = rows_of(folder), {}
        for view in sorted({row.get("view", "1") for row in rows}):
            images = [folder / row["image"] for row in rows if row.get("view", "1") == view]
            done = self._run(cache, "inspect", "--json", "--model", model, "--view", view, *images)
            for image, line in zip(images, done.stdout.splitlines(), strict=True):
                results[image.name] = json.loads(line)
        return results


CONTENDERS = {
    each.name: each
    for each in (
        Contender("ours"),
        Contender("no-network", ("--backbone", "none")),
        Contender("release", released=True),
        Contender("paper", ("--method", "paper")),
    )
}
