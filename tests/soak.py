"""Fault injection at seeded random, with the proof that nothing is lost and that no cracked part passes.

    python -m tests.soak --parts 10000 --kills 200

The station is killed, loses its broker and its disk, has its clock set wrong, and is restored from a backup.
Cracked parts try to pass on a sound part's picture. The last third runs without kills, in one process, so
that a leak would show. Then `tests.stateful` tries stories of decisions, recipes and restores in any order.
"""

import argparse
import hashlib
import json
import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from pymodbus.exceptions import ModbusException

from fluxglow.connectors.modbus.part_ids import to_registers
from fluxglow.connectors.modbus.registers import FromPlc, ToPlc
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of
from fluxglow.records.verify import faults
from fluxglow.runtime.progress import track
from fluxglow_training.demo.plc import HandshakeError, Plc
from tests.soak_plant import soak_plant
from tests.stateful import explore
from tests.stateful_plant import explore_plant
from tests.support.broker import Mosquitto, Subscriber, free_port, listening, wait_for
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon, retaken

PANEL = "PANEL"
TRICK_EVERY = 5  # parts
MAX_RESTORES = 2
CHECK_DUE = {"system_check_overdue", "system_check_age_unknown", "records_restored", "begun_before_check"}


@dataclass(frozen=True)
class Fed:
    part: str
    sha256: str
    verdict: str  # of its picture alone
    trick: str | None = None  # the part is cracked, and the picture is of a sound one


class Soak:
    def __init__(self, folder, model, images, seed, camera):
        self.rng, self.images, self.fed, self.counts = random.Random(seed), images, [], Counter()
        pipeline = InspectionPipeline.load(model)
        self.truth = {image: pipeline.inspect_file(image).verdict for image in images}
        self.sound, self.cracked = ([i for i in images if self.truth[i] == v] for v in ("pass", "fail"))
        self.broker = Mosquitto(folder).start()
        self.plant = Subscriber(self.broker.port)
        self.port, self.ended = free_port(), threading.Event()
        self.plc, self.told_plc = Plc(self.port) if camera else None, {}
        tables = {"system_check": {"panel": PANEL}, "station": {"keep_passed_days": 30}}
        if camera:
            tables |= {"source": {"kind": "camera", "virtual_dir": "frames"}, "plc": {"port": self.port}}
        self.daemon = Daemon(folder / "station", model, self.broker.port, **tables).set_clock(0)
        self.daemon.show(images[0])
        self.daemon.start()
        (folder / "acl").write_text("topic deny fluxglow/+/result\ntopic readwrite #\n")
        self.faults = {
            "broker down": (self.broker.stop, self.broker.restart),
            "denied": (lambda: self.broker.restart(f"acl_file {folder / 'acl'}"), self.broker.restart),
            "oversize": (lambda: self.broker.restart("max_packet_size 900"), self.broker.restart),
            "disk full": (self.daemon.fill_disk, lambda: self.daemon.fill_disk(False)),
            "clock jumps": (
                lambda: self.jump(self.rng.choice([-8 * 3600, -10, 8 * 3600, 5 * 8760 * 3600])),
                lambda: self.jump(0),
            ),
            "restores": (self.restore, lambda: None),
        }

    def close(self):
        self.ended.set()
        self.daemon.kill()
        self.plant.close()
        self.broker.stop()

    def recorded(self):
        return self.daemon.query("SELECT ifnull(max(sequence), 0) FROM results")[0][0]

    def settle(self, in_hand=0):
        wait_for(lambda: len(self.fed) - self.recorded() <= in_hand, lambda: self.daemon.log[-2000:])

    def snoop(self):
        """A second Modbus client, which only reads, as a panel or a logger does."""
        with closing(Plc(self.port, 5)) as client:
            while not self.ended.wait(0.03):
                try:
                    self.counts["reads by a second client"] += bool(listening(self.port) and client.read())
                except (ModbusException, OSError):
                    client.close()

    def feed(self, part, image, *, kill=False, trick=None):
        """`image` is a file, which is taken anew, or a sound part's bytes as they are."""
        data = image if isinstance(image, bytes) else retaken(image)
        self.fed.append(Fed(part, hashlib.sha256(data).hexdigest(), self.truth.get(image, "pass"), trick))
        if self.plc:
            self.present(part, data, kill, lets_go=trick == "dropped links")
        else:
            self.daemon.drop(f"{part}.png", data)
            if kill:
                self.kill()
        return data

    def trick(self, part, kill):
        sound = self.rng.choice(self.sound)
        kinds = ["second runs", "dropped links" if self.plc else "repeated pictures"]
        kind = min(kinds, key=self.counts.__getitem__)
        self.counts[kind] += 1
        if kind == "second runs":
            self.feed(part, self.cracked[0])
            # A file of that name may still lie in the inbox, and would be overwritten.
            part = part if self.plc else part.lower()
        elif kind == "repeated pictures":
            sound = self.feed(f"{part} before", sound)
        self.feed(part, sound, kill=kill, trick=kind)

    def present(self, part, data, kill, lets_go):
        """As a PLC that loses its connection does: ask again, under the same trigger id."""
        self.daemon.fill_disk(False)  # the carousel waits for ready, so somebody has to free some space
        (scene := self.daemon.folder / "scene").write_bytes(data)
        self.daemon.show(scene)
        self.plc.wait("ready", lambda out: out[ToPlc.READY])
        trigger_id = self.plc.trigger_id % 0xFFFF + 1
        if lets_go:  # and the next part, a sound one, stands before the camera
            self.plc.write(FromPlc.PART, *to_registers(part))
            self.plc.write(FromPlc.TRIGGER, 1, trigger_id, 1, 0)
            self.plc.close()
            self.plc.wait("exposure", lambda out: out[ToPlc.EXPOSURE_COMPLETE])
            self.plc.write(FromPlc.TRIGGER, 0)
        elif kill:
            self.plc.trigger(part)
        if kill:
            self.kill()
        self.plc.trigger_id = trigger_id - 1
        # Refused if the shot was whole before the kill: its id is then in use, by the verdict that waits.
        with suppress(HandshakeError):
            self.plc.present(part)
        while len(self.fed) not in self.told_plc:  # a verdict whose acknowledgement was lost is shown again
            verdict = self.plc.collect()
            assert self.told_plc.setdefault(verdict.sequence, verdict) == verdict

    def kill(self):
        time.sleep(self.rng.uniform(0, 0.1))
        self.daemon.kill()
        self.counts["kills"] += 1
        if self.rng.random() < 0.2:  # and once more, while it starts and recovers
            self.daemon.start(wait=False)
            time.sleep(self.rng.uniform(0.3, 1.5))
            self.daemon.kill()
            self.counts["kills while starting"] += 1
        self.restart()

    def restart(self):
        if self.plc:
            self.plc.close()
        self.daemon.start()

    def check_system(self):
        self.feed(PANEL, self.cracked[0])
        self.settle()

    def jump(self, seconds):
        self.daemon.set_clock(seconds)
        self.check_system()

    def restore(self):
        """The logbook brings back all that has happened since the backup."""
        self.settle()
        backup, kept = self.daemon.folder / f"backup {len(self.fed)}", len(self.fed)
        assert self.daemon.records("backup", backup).returncode == 0
        self.feed(failed := f"failed {kept}", self.cracked[0])
        picture = self.feed(f"forgotten {kept}", self.sound[0])
        self.settle()
        self.daemon.kill()
        assert self.daemon.records("restore", backup).returncode == 0
        self.restart()
        self.feed(f"unchecked {kept}", self.sound[0])
        self.settle()
        assert self.daemon.results()[-1].verdict == "review"
        self.check_system()
        self.feed(failed, self.sound[0], trick="restores")
        if not self.plc:  # the virtual camera may repeat itself
            self.feed(f"cracked {kept}", picture, trick="restores")

    def run(self, parts, kills):
        self.plant.await_one("status", state="ready")
        self.plant.ask("readings", operator="soak", baseline=True)
        self.check_system()
        if self.plc:
            threading.Thread(target=self.snoop, daemon=True).start()
        stormy = 2 * parts // 3
        kill_at = set(self.rng.sample(range(stormy), kills))
        span, memory, order, fault = min(stormy // (len(self.faults) + 1), 60), [], [], None
        for number in track(range(parts), "Soaking"):
            if number % span == 0:
                if fault:
                    self.faults[fault][1]()
                order = order or self.rng.sample([*self.faults, None], len(self.faults) + 1)
                fault = order.pop()
                if fault == "restores" and (number >= stormy or self.counts[fault] == MAX_RESTORES):
                    fault = None
                if fault:
                    self.faults[fault][0]()
                    self.counts[fault] += 1
            if number % TRICK_EVERY == 0:
                self.trick(f"SN-{number}", number in kill_at)
            else:
                self.feed(f"SN-{number}", self.rng.choice(self.images), kill=number in kill_at)
            if fault != "disk full":
                self.settle(in_hand=30)
            if number >= stormy:
                memory.append(psutil.Process(self.daemon.process.pid).memory_info().rss >> 20)
        self.daemon.fill_disk(False)
        self.daemon.set_clock(0)
        self.broker.restart()
        return {"megabytes": memory[len(memory) // 10 :: max(len(memory) // 5, 1)] + memory[-1:]}

    def audit_verdict(self, fed, result, disposition):
        if self.plc:
            assert self.told_plc[result.sequence].verdict == result.verdict
        if fed.trick or fed.verdict != "pass":
            assert result.verdict != "pass" and disposition != "accepted", (fed, result)
        if result.verdict == "review" != fed.verdict:
            codes = {cause.code for cause in result.causes}
            # A frame that a kill has cut off is never taken again.
            assert fed.trick or codes <= CHECK_DUE or (self.plc and codes & {"image_lost", "plc_let_go"}), (
                result
            )
            self.counts["review after a fault"] += not fed.trick
        else:
            assert (result.images[0].sha256, result.verdict) == (fed.sha256, fed.verdict)
        self.counts["passes"] += result.verdict == "pass"

    def audit(self):
        """Raises unless each part has one result, on its own image, and a consumer can get them all."""
        self.settle()
        wait_for(lambda: not self.daemon.unsent())
        results = self.daemon.results()
        assert [result.sequence for result in results] == list(range(1, len(self.fed) + 1))
        by_part = [sorted(each, key=lambda one: one.part) for each in (self.fed, results)]
        with closing(Database(self.daemon.state)) as db:
            for fed, result in zip(*by_part, strict=True):
                assert fed.part == result.part
                fate = fate_of(db, result)
                self.audit_verdict(fed, result, fate and fate.disposition)
            assert list(faults(db)) == []
            assert not db.value("SELECT count(*) FROM shots WHERE pruned IS NOT NULL")
        wait_for(lambda: not [file for file in self.daemon.inbox.rglob("*") if file.is_file()])
        return {"results": len(results), **self.audit_consumer(results), **self.counts}

    def audit_consumer(self, results):
        def heard():
            return self.plant.heard("result")

        plant = self.plant
        replies = len(plant.heard("reply"))
        wait_for(
            lambda: plant.client.is_connected() and plant.send("reload") and plant.heard("reply")[replies:]
        )
        gaps = sorted(set(range(1, len(results) + 1)) - {each["sequence"] for each in heard()})
        for sequence in gaps:
            plant.ask("replay", first=sequence, last=sequence)
        wait_for(lambda: len({each["id"] for each in heard()}) == len(results))
        for each in heard():
            assert each == results[each["sequence"] - 1].model_dump(mode="json")
        return {"replayed": len(gaps), "heard twice": len(heard()) - len(results)}


def soak(folder, model, images, *, parts, kills, seed=0, camera=False):
    with closing(Soak(folder, model, images, seed, camera)) as trial:
        return trial.run(parts, kills) | trial.audit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"--parts": 10_000, "--kills": 200, "--stories": 1000, "--seed": 0}.items():
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--camera", action="store_true", help="a PLC and the virtual camera, not a folder")
    parser.add_argument("--plant", action="store_true", help="three stations and partitions, not one station")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run_fluxglow("simulate", "mfl", scratch / "scans")
        run_fluxglow("train", "mfl", scratch / "scans", "--out", scratch / "mfl.model")
        scans = sorted((scratch / "scans").glob("*.png"))
        options = vars(parser.parse_args())
        stories, model = options.pop("stories"), scratch / "mfl.model"
        verdicts = {InspectionPipeline.load(model).inspect_file(scan).verdict: scan for scan in scans[:9]}
        given = model, verdicts["pass"], verdicts["fail"]
        lengths = {"stories": stories, "steps": 60, "start": options["seed"]}
        if options.pop("plant"):
            del options["camera"]
            print(json.dumps(soak_plant(scratch, model, scans, **options)), flush=True)
            print(json.dumps(explore_plant(*given, **lengths)))
        else:
            print(json.dumps(soak(scratch, model, scans, **options)), flush=True)
            print(json.dumps(explore(scratch, *given, **lengths)))
