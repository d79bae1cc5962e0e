"""Fault injection: kills, broker outages, denied and oversize publishes and a full disk, at seeded random.

    python -m tests.soak --parts 10000 --kills 200

The last third runs without kills, in one process, so that a leak would show.
"""

import argparse
import hashlib
import json
import random
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from fluxglow.connectors.modbus.registers import ToPlc
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.progress import track
from fluxglow.records.database import Database
from fluxglow.records.verify import faults
from fluxglow_training.demo.plc import HandshakeError, Plc
from tests.support.broker import Mosquitto, Subscriber, free_port, wait_for
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon


class Soak:
    def __init__(self, folder, model, images, seed, camera):
        self.rng, self.images, self.shown = random.Random(seed), images, {}
        inspector = InspectionPipeline.load(model)
        self.truth = {image: inspector.inspect_file(image).verdict for image in images}
        self.broker = Mosquitto(folder).start()
        self.plant = Subscriber(self.broker.port)
        port = free_port()
        self.plc, self.told_plc = Plc(port) if camera else None, {}
        tables = (
            {"source": {"kind": "camera", "virtual_dir": "frames"}, "plc": {"port": port}} if camera else {}
        )
        self.daemon = Daemon(folder / "station", model, self.broker.port, **tables)
        self.daemon.show(images[0])
        self.daemon.start()
        (folder / "acl").write_text("topic deny fluxglow/+/result\ntopic readwrite #\n")
        self.faults = {
            "broker down": (self.broker.stop, self.broker.restart),
            "denied": (lambda: self.broker.restart(f"acl_file {folder / 'acl'}"), self.broker.restart),
            "oversize": (lambda: self.broker.restart("max_packet_size 900"), self.broker.restart),
            "disk full": (self.daemon.fill_disk, lambda: self.daemon.fill_disk(False)),
        }
        self.counts = Counter()

    def close(self):
        self.daemon.kill()
        self.plant.close()
        self.broker.stop()

    def recorded(self):
        return self.daemon.query("SELECT ifnull(max(sequence), 0) FROM results")[0][0]

    def feed(self, part, kill, disk_full):
        image = self.shown[part] = self.rng.choice(self.images)
        if self.plc:
            self.present(part, image, kill)
            return
        self.daemon.drop(f"{part}.png", image)
        if kill:
            self.kill()
        if not disk_full:
            wait_for(lambda: len(self.shown) - self.recorded() < 30, lambda: self.daemon.log[-2000:])

    def present(self, part, image, kill):
        """As a PLC that loses its connection does: ask again, under the same trigger id."""
        self.daemon.fill_disk(False)  # the carousel waits for ready, so somebody has to free some space
        self.daemon.show(image)
        self.plc.wait("ready", lambda out: out[ToPlc.READY])
        before = self.plc.trigger_id
        if kill:
            self.plc.trigger(part)
            self.kill()
            self.plc.trigger_id = before
        # Refused if the shot was whole before the kill: its id is then in use, by the verdict that waits.
        with suppress(HandshakeError):
            self.plc.present(part)
        while part not in self.told_plc:  # a verdict whose acknowledgement was lost is shown again
            verdict = self.plc.collect()
            assert self.told_plc.setdefault(verdict.part, verdict) == verdict

    def kill(self):
        time.sleep(self.rng.uniform(0, 0.1))
        self.daemon.kill()
        self.counts["kills"] += 1
        if self.plc:
            self.plc.close()
        if self.rng.random() < 0.2:  # and once more, while it starts and recovers
            self.daemon.start(wait=False)
            time.sleep(self.rng.uniform(0.3, 1.5))
            self.daemon.kill()
            self.counts["kills while starting"] += 1
        self.daemon.start()

    def run(self, parts, kills):
        stormy = 2 * parts // 3
        kill_at = set(self.rng.sample(range(stormy), kills))
        span, memory, order, fault = min(parts // 10, 60), [], [], None
        for number in track(range(parts), "Soaking"):
            if number % span == 0:
                if fault:
                    self.faults[fault][1]()
                order = order or self.rng.sample([*self.faults, None], len(self.faults) + 1)
                if fault := order.pop():
                    self.faults[fault][0]()
                    self.counts[fault] += 1
            self.feed(f"SN-{number}", number in kill_at, fault == "disk full")
            if number >= stormy:
                memory.append(psutil.Process(self.daemon.process.pid).memory_info().rss >> 20)
        self.daemon.fill_disk(False)
        self.broker.restart()
        return {"megabytes": memory[len(memory) // 10 :: max(len(memory) // 5, 1)] + memory[-1:]}

    def audit(self):
        """Raises unless each part has one result, on its own image, and a consumer can get them all."""
        wait_for(lambda: self.recorded() >= len(self.shown) and not self.daemon.unsent())
        results = self.daemon.results()
        assert [result.sequence for result in results] == list(range(1, len(self.shown) + 1))
        assert sorted(result.part for result in results) == sorted(self.shown)
        for result in results:
            image = self.shown[result.part]
            if self.plc:
                assert self.told_plc[result.part].verdict == result.verdict
            if self.plc and result.verdict == "review" != self.truth[image]:
                self.counts["review after a fault"] += 1  # a frame that was lost is never taken again
                continue
            assert result.images[0].sha256 == hashlib.sha256(image.read_bytes()).hexdigest()
            assert result.verdict == self.truth[image]
        wait_for(
            lambda: (
                self.plant.client.is_connected() and self.plant.send("reload") and self.plant.heard("reply")
            )
        )
        gaps = sorted(
            set(range(1, len(results) + 1)) - {heard["sequence"] for heard in self.plant.heard("result")}
        )
        for sequence in gaps:
            self.plant.ask("replay", first=sequence, last=sequence)
        wait_for(lambda: len({heard["id"] for heard in self.plant.heard("result")}) == len(results))
        for heard in self.plant.heard("result"):
            assert heard == results[heard["sequence"] - 1].model_dump(mode="json")
        with closing(Database(self.daemon.state)) as db:
            assert list(faults(db)) == []
        wait_for(lambda: not [file for file in self.daemon.inbox.rglob("*") if file.is_file()])
        repeats = len(self.plant.heard("result")) - len(results)
        return {"results": len(results), "replayed": len(gaps), "heard twice": repeats, **self.counts}


def soak(folder, model, images, *, parts, kills, seed=0, camera=False):
    with closing(Soak(folder, model, images, seed, camera)) as trial:
        return trial.run(parts, kills) | trial.audit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"--parts": 10_000, "--kills": 200, "--seed": 0}.items():
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--camera", action="store_true", help="a PLC and the virtual camera, not a folder")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run_fluxglow("simulate", "mfl", scratch / "scans")
        run_fluxglow("train", "mfl", scratch / "scans", "--out", scratch / "mfl.model")
        scans = sorted((scratch / "scans").glob("*.png"))
        print(json.dumps(soak(scratch, scratch / "mfl.model", scans, **vars(parser.parse_args()))))
