"""Three stations on one broker, under any order of runs, decisions, partitions, kills and restores.

The oracle knows what each image shows, and what each inspector's page said:

- once a station has caught up, it accepts no part against which any station has found anything, until its own
  inspector has been shown that; and no restore or partition makes it forget;
- nothing that a station hears releases a part;
- once they have caught up, no two stations accept a part on one picture.
"""

import hashlib
import itertools
import random
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from fluxglow.app.config import load_config
from fluxglow.connectors.peers.connector import PeersConnector
from fluxglow.domain.decision import Proposal
from fluxglow.domain.source import Request
from fluxglow.records import journal
from fluxglow.records.backup import back_up, restore
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import disposition_at, history
from fluxglow.records.parts import to_be_shown
from fluxglow.records.search import Query, every
from fluxglow.records.verify import faults
from fluxglow.station.station import Station
from tests.stateful import Camera, Killed, MortalDatabase, picture, read_scans
from tests.support.broker import Mosquitto, wait_for
from tests.support.station import Daemon

IDS = ("SN-1", "SN-2", "SN-3")
KINDS = ["sound"] * 5 + ["crack", "swell", "junk"]
KILLS = [None] * 60 + ["COMMIT"] * 6 + list(range(1, 46, 3))  # see `MortalDatabase`


class Member:
    def __init__(self, folder, model, port):
        self.name, self.cut_off, self.backup = folder.name, False, None
        files = Daemon(folder, model, port, station={"name": self.name})
        self.config, self.state = load_config(files.config), files.state
        self.state.mkdir()
        # By part: the station and the moment of each finding that this one's inspector has yet to answer.
        self.owed, self.heard = defaultdict(set), set()
        self.start()

    def start(self):
        self.db, self.camera = MortalDatabase(self.state, write=True), Camera()
        self.station = Station(self.config, self.db, self.camera)
        self.link = PeersConnector(self.config.mqtt, self.name, self.station, self.station.events)
        self.station.start_source().step()
        self.finish()

    def finish(self):
        while journal.unfinished(self.db):
            self.station.jobs[0].step()

    def stop(self):
        self.station._processor._pool.shutdown()
        self.link.hang_up()
        self.db.close()

    def survives(self, kill, action):
        self.db.dies_at = kill
        try:
            action()
        except Killed:
            self.stop()
            self.start()
            return False
        self.db.dies_at = None
        return True

    def latest(self):
        return {result.part: result for result in every(self.db, Query())}

    def accepted(self):
        found = self.latest().items()
        return {part: each for part, each in found if disposition_at(self.db, each.sequence) == "accepted"}


class Plant:
    def __init__(self, model, scans, tally):
        self.scans, self.tally, self.clock = scans, tally, itertools.count(1)
        self.folder = Path(tempfile.mkdtemp())
        self.broker = Mosquitto(self.folder).start()
        self.members = [Member(self.folder / f"line-{n}", model, self.broker.port) for n in (1, 2, 3)]
        self.moments = {}  # of each result and decision, by its id
        self.touched = set()  # the parts against which anything has been found

    def close(self):
        for member in self.members:
            member.stop()
        self.broker.stop()
        shutil.rmtree(self.folder)

    def heal(self):
        for member in self.members:
            member.cut_off = False
        self.catch_up(0, None)
        assert not [fault for member in self.members for fault in faults(member.db)]

    def found(self, origin, part, what):
        self.moments[what] = next(self.clock)
        for member in self.members:
            if member is not origin:
                member.owed[part].add((origin.name, self.moments[what]))

    def inspect(self, member, part, data, kill=None):
        request = Request(f"ticket {next(self.clock)}", part, name="scan.png")
        self.tally["kills"] += not member.survives(
            kill, lambda: (member.camera.take(request, data), member.finish())
        )
        result, digest = member.latest().get(part), hashlib.sha256(data).hexdigest()
        return result if result and result.images and result.images[0].sha256 == digest else None

    def run(self, line, part, kind, kill):
        member = self.members[line]
        result = self.inspect(member, part, picture(kind, self.scans, next(self.clock)), kill)
        if result and kind in ("crack", "swell"):
            self.found(member, part, result.id)
        if result and kind == "sound" and part not in self.touched:  # or holding everything would do
            assert result.verdict == "pass", result.reasons
        if kind in ("crack", "swell"):
            self.touched.add(part)
        self.tally["held at once"] += bool(result and "found_elsewhere" in [c.code for c in result.causes])

    def give_two_stations_one_picture(self, line):
        data = picture("sound", self.scans, take := next(self.clock))
        for member in (self.members[line], self.members[line - 1]):
            self.inspect(member, f"twin {take} at {member.name}", data)
        self.tally["twins"] += 1

    def decide(self, line, part, accept):
        member = self.members[line]
        if not (result := member.latest().get(part)):
            return
        earlier = decision_in_force(member.db, result.sequence)
        page = [
            *result.causes,
            *(recall.why for each in history(member.db, result) for recall in each.recalls),
        ]
        decision = member.station.decide(
            Proposal(
                result=result.id,
                supersedes=earlier and earlier.id,
                inspector="ada",
                disposition="accept" if accept else "reject",
                marks=[{"crack": False}] * len(result.indications),
                shown=to_be_shown(member.db, result),
                note="seen",
            )
        )
        self.tally[decision.disposition] += 1
        if not accept:
            self.touched.add(part)
            self.found(member, part, decision.id)
            return
        assert part in member.accepted()
        for told in (cause.parameters for cause in page if cause.code == "found_elsewhere"):
            shown = told["station"], self.moments[told["finding"]]
            member.owed[part] -= {each for each in member.owed[part] if each[0] == shown[0] and each <= shown}
            self.tally["answered"] += 1
        for other in self.members:  # a restore may lose a finding that was answered before anyone heard it
            other.owed[part] -= {each for each in other.owed[part] - other.heard if each[0] == member.name}

    def partition(self, line, cut_off):
        self.members[line].cut_off = cut_off
        if cut_off:
            self.members[line].link.hang_up()
            self.tally["partitions"] += 1

    def back_up_or_restore(self, line):
        member = self.members[line]
        if member.backup is None:
            member.backup = self.folder / f"backup {next(self.clock)}"
            back_up(member.db, member.backup)
            return
        member.stop()
        restore(member.backup, member.state, member.name)
        member.start()
        for result in every(member.db, Query()):  # those that stand in for the lost ones
            self.moments.setdefault(result.id, next(self.clock))
        self.tally["restores"] += 1

    def catch_up(self, line, kill):
        present = [member for member in self.members if not member.cut_off]
        before = [set(member.accepted()) for member in present]
        if (victim := self.members[line]) in present:
            self.tally["kills"] += not victim.survives(kill, lambda: victim.link.step(0))

        def level():
            for member in present:
                member.link.step(0)
            return all(
                one.station.history.cursors().get(other.name) == other.station.history.head()
                for one, other in itertools.permutations(present, 2)
            )

        wait_for(level)
        names, pictures = [member.name for member in present], Counter()
        for member, was in zip(present, before, strict=True):
            member.heard |= {each for owed in member.owed.values() for each in owed if each[0] in names}
            now = member.accepted()
            assert set(now) <= was
            self.tally["recalled"] += len(was) - len(now)
            pictures.update(each.images[0].sha256 for part, each in now.items() if part not in IDS)
        assert max(pictures.values(), default=0) <= 1

    def no_station_accepts_what_it_has_heard_against(self):
        for member in self.members:
            for part in member.accepted():
                assert not member.owed[part] & member.heard, (member.name, part)
                self.tally["accepted"] += 1


def _story(rng, steps):
    """Each step's name and arguments. Hypothesis leaves out whole rules, and these matter only together."""
    for _ in range(steps):
        line, part, kill = rng.randrange(3), rng.choice(IDS), rng.choice(KILLS)
        weights = {
            ("run", line, part, rng.choice(KINDS), kill): 8,
            ("decide", line, part, rng.random() < 0.8): 5,
            ("catch_up", line, kill): 5,
            ("partition", line, rng.random() < 0.4): 2,
            ("back_up_or_restore", line): 1.5,
            ("give_two_stations_one_picture", line): 0.5,
        }
        yield rng.choices(list(weights), list(weights.values()))[0]
    yield ("heal",)


def explore_plant(model, sound, cracked, *, stories, steps, start=0):
    """Raises with the story that goes wrong, or gives a count of what was tried."""
    scans, tally = read_scans(sound, cracked), Counter()
    for seed in range(start, start + stories):
        story = list(_story(random.Random(seed), steps))
        with closing(Plant(model, scans, tally)) as plant:
            for count, (name, *arguments) in enumerate(story, 1):
                try:
                    getattr(plant, name)(*arguments)
                    plant.no_station_accepts_what_it_has_heard_against()
                except Exception as error:
                    error.add_note("\n".join(map(str, [f"story {seed}:", *story[:count]])))
                    raise
    return dict(tally)
