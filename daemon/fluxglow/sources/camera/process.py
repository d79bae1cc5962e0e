"""The station's end of the camera's process. Every call has a deadline."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fluxglow.runtime.children import end, spawn
from fluxglow.sources.camera.config import CameraConfig, TriggeredConfig
from fluxglow.sources.camera.faults import CameraError, SetUpError

START_S = 15  # starting Python and opening each body may take seconds on a busy board


def gphoto_process(config: CameraConfig, home: Path) -> "CameraProcess":
    # Other locales translate the choices, and libgphoto2 keeps settings below HOME.
    environment = os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "C", "HOME": str(home)}
    if config.virtual_dir:
        environment["VCAMERADIR"] = str(config.virtual_dir)
    return CameraProcess("fluxglow.sources.camera.child", config, environment)


class CameraProcess:
    def __init__(
        self, module: str, config: TriggeredConfig, environment: dict[str, str] | None = None
    ) -> None:
        self._deadline_s = config.deadline_s
        self._process, self._link = spawn(module, environment)
        self._link.send_bytes(config.model_dump_json().encode())

    def call(self, name: str, extra_s: float = 0) -> tuple[dict[str, Any], bytes]:
        """`extra_s` is time that the call is meant to spend waiting."""
        deadline_s = (
            max(self._deadline_s, START_S) if name in ("connect", "list") else self._deadline_s
        ) + extra_s
        try:
            self._link.send_bytes(name.encode())
            if not self._link.poll(deadline_s):
                end(self._process)
                raise CameraError(f"the camera did not answer within {deadline_s:g} s")
            answer, data = json.loads(self._link.recv_bytes()), self._link.recv_bytes()
        except (EOFError, OSError):
            raise CameraError("the camera's driver crashed") from None
        if "error" in answer:
            raise (SetUpError if answer["set_up"] else CameraError)(answer["error"])
        return answer, data

    def close(self) -> None:
        with suppress(OSError):
            self._link.send_bytes(b"close")
        end(self._process, grace_s=2)
        self._link.close()
