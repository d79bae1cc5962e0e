"""A station under any order of runs, decisions, checks, changes of recipe, backups, restores and kills.

The oracle knows what each image shows, and nothing of how the station works out a disposition:

- a part that ever showed anything about itself is not accepted until a named person has been shown that;
- a part that passed before a failed system check is not accepted until it is run again or answered for,
  and that holds for each further check that fails before a good one;
- a part whose developer was too old, or of unknown age, is not accepted on that run without a person;
- a pass that was drawn for audit is not accepted, however often it is run, until an inspector has looked;
- a login whose certification has lapsed changes no disposition;
- the last word on MQTT about each part is that of the records.

The station runs in this process, on a real database and broker. A kill is an exception that nothing catches,
raised at a chosen SQL statement.
"""

import hashlib
import itertools
import shutil
import tempfile
import uuid
from collections import Counter, defaultdict
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fluxglow.app.config import load_config
from fluxglow.connectors.mqtt.publisher import MqttPublisher
from fluxglow.domain.commands import new_command
from fluxglow.domain.decision import Proposal
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.events import BROKER
from fluxglow.domain.job import Job
from fluxglow.domain.process import ProcessFacts
from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Acquisition, Request, Traits
from fluxglow.records import journal, users
from fluxglow.records.backup import back_up, restore
from fluxglow.records.database import DATABASE, Database
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import disposition_at, suspects
from fluxglow.records.parts import to_be_shown
from fluxglow.records.search import Query, decisions_on, every, last_sequence, result_for
from fluxglow.records.verify import faults
from fluxglow.station.station import Station
from tests.support.broker import Mosquitto, Subscriber, wait_for
from tests.support.station import Daemon

PANEL, NUMBERS, IDS = "PANEL", ("PN-1", "PN-2"), ("SN-1", "SN-2")
# What each kind of image shows of its part. The first two show nothing.
KINDS = ("sound", "junk", "crack", "swell", "crack and dead sensor")
parts = st.tuples(st.sampled_from(NUMBERS), st.sampled_from(IDS))
kinds = st.sampled_from(["sound"] * 3 + list(KINDS))
spellings = st.sampled_from(["{}", "{}\r", "\ufeff{}", "{}\u200b", "{}\xa0"])
RULES = {
    "plain": "",
    "timed": "[process]\ndevelopment_minutes = [10, 240]\n",
    "audited": "[audit]\nshare = 1\n",
}
GOOD_MINUTES = 30
minutes = st.sampled_from([GOOD_MINUTES] * 3 + [None, 2, 38 * 60, -60])
LAPSED = users.User(name="cy", view_only=False, expires=date(2020, 1, 1), salt="", scrypt="")
# In most steps there is no kill. Otherwise it comes at this statement, or just before a commit.
kills = st.sampled_from([None] * 100 + ["COMMIT"] * 8 + list(range(1, 46, 2)))


class Killed(BaseException):
    pass


class MortalDatabase(Database):
    dies_at = None

    def rows(self, sql, *values):
        if isinstance(self.dies_at, int):
            self.dies_at -= 1
        if self.dies_at == 0 or (self.dies_at == sql == "COMMIT" and self.notes):
            self.dies_at = None
            raise Killed
        return super().rows(sql, *values)


class Camera:
    """Stands in for the hardware: it delivers the bytes that it is given."""

    name, device, traits = "camera", None, Traits(triggered=True, resaved=False)

    def recover(self, unfinished):
        return set()

    def start(self, sink):
        self.sink = sink
        return Job(self.name, lambda: None)

    def take(self, request, data):
        self.sink.deliver(Acquisition(self.sink.accept(request), data))


def picture(kind, scans, take):
    if kind == "junk":
        return b"no picture %d" % take
    pixels = scans["crack" if kind.startswith("crack") else "sound"].copy()
    if kind == "swell":
        along = np.linspace(-2.5, 2.5, pixels.shape[1])
        pixels += (6 * pixels.std() * np.exp(-(along**2))).astype(pixels.dtype)
    if kind.endswith("dead sensor"):
        farthest = (np.abs(pixels - np.median(pixels)).max(axis=1).argmax() + len(pixels) // 2) % len(pixels)
        pixels[farthest] = np.median(pixels)
    pixels[1].flat[:24] ^= np.array([int(bit) for bit in f"{take:024b}"], pixels.dtype)
    return cv2.imencode(".png", pixels)[1].tobytes()


def key_of(result):
    return result.part_number, result.part.upper()


class Line(RuleBasedStateMachine):
    def __init__(self, model, scans, plant, port, tally):
        super().__init__()
        self.scans, self.plant, self.tally, self.takes = scans, plant, tally, itertools.count(1)
        self.folder = Path(tempfile.mkdtemp())
        self.name = f"line-{uuid.uuid4().hex[:8]}"
        own = {"name": self.name, "recipes_dir": "recipes"}
        files = Daemon(self.folder, model, port, station=own, system_check={"panel": PANEL})
        (self.folder / "recipes").mkdir()
        for number, rules in zip(NUMBERS, ("timed", "audited"), strict=True):
            self.write_recipe(number, rules)
        self.config, self.state = load_config(files.config), files.state
        self.state.mkdir()
        (self.state / users.FILE).write_bytes(users.USERS.dump_json([LAPSED]))
        self.backups, self.copies, self.heard = [], [], {}
        # The oracle's own knowledge.
        self.showing = set()  # the hashes of the images that show something about their parts
        self.recorded = set()  # those of them that a result has had
        self.unshown = defaultdict(set)  # by part, those that no inspector has yet been shown
        self.needs_person = set()  # parts that were rejected, or whose findings were lost with the logbook
        self.untimely = set()  # the hashes of the images that came with no good time
        self.unchecked, self.recalled = set(), set()
        self.lost_unchecked = None  # after a loss that no good check has followed, its unchecked parts
        self.to_name = set()  # those of them that a failed check has covered
        self.forgotten = set()  # parts of which the plant knows more than the records can
        self.checked = self.gap = False
        self.start()
        self.station.command(new_command("readings", {"operator": "op", "baseline": True}))
        self.check_system(good=True, kill=None)

    def write_recipe(self, number, rules="plain"):
        text = f'part_number = "{number}"\nrevision = "{rules} {next(self.takes)}"\n{RULES[rules]}'
        (self.folder / "recipes" / f"{number}.toml").write_text(text)

    def start(self):
        self.db, self.camera = MortalDatabase(self.state, write=True), Camera()
        self.station = Station(self.config, self.db, self.camera)
        self.publisher = MqttPublisher(
            self.config.mqtt, self.name, self.station.events, self.station.health, lambda _: None
        )
        self.station.start_source().step()
        self.finish()

    def finish(self):
        while journal.unfinished(self.db):
            self.station.jobs[0].step()

    def stop(self, *, clean):
        if clean:
            self.station.close()
        self.station._processor._pool.shutdown()
        self.publisher._hang_up()
        self.db.close()

    def teardown(self):
        try:
            self.the_broker_is_there()
            assert list(faults(self.db)) == []
        finally:
            self.stop(clean=True)
            shutil.rmtree(self.folder)

    def survives(self, kill, action):
        self.db.dies_at = kill
        try:
            action()
        except Killed:
            self.tally["kills"] += 1
            self.stop(clean=False)
            self.start()
            return False
        self.db.dies_at = None
        return True

    def results(self):
        return list(every(self.db, Query(panels=False)))

    def inspect(self, part, number, kind, kill, minutes=GOOD_MINUTES):
        """Gives the result of that image, or None if it was lost in a kill."""
        data = picture(kind, self.scans, take := next(self.takes))
        digest = hashlib.sha256(data).hexdigest()
        if kind in KINDS[2:] and part != PANEL:
            self.showing.add(digest)
        if minutes != GOOD_MINUTES:
            self.untimely.add(digest)
        facts = minutes and ProcessFacts(
            developed_at=timestamp(datetime.now(UTC) - timedelta(minutes=minutes))
        )
        request = Request(f"ticket {take}", part, recipe=number, name="scan.png", facts=facts)
        self.survives(kill, lambda: (self.camera.take(request, data), self.finish()))
        found = (each for each in every(self.db, Query()) if each.images and each.images[0].sha256 == digest)
        return next(found, None)

    @rule(
        part=parts,
        spelling=spellings,
        kind=kinds,
        minutes=minutes,
        kill=kills,
        accept=st.sampled_from([None, None, True, False]),
    )
    def run(self, part, spelling, kind, minutes, kill, accept):
        clean = not (self.unshown[part] or part in self.needs_person or self.gap)
        first = not any(key_of(each)[1] == part[1] for each in self.results())
        result = self.inspect(spelling.format(part[1].lower()), part[0], kind, kill, minutes)
        if result:
            self.unchecked.add(part)
            self.recalled.discard(part)
            self.forgotten.discard(part)
            self.tally[f"{kind}: {result.verdict}"] += 1
            rules = result.recipe.revision.split()[0]
            clean &= rules == "plain" or (rules == "timed" and minutes == GOOD_MINUTES)
            self.tally[f"{rules}: {result.verdict}"] += kind == "sound"
            if kind == "sound" and clean and first and self.checked:  # or holding everything would do
                assert result.verdict == "pass", result.reasons
        if accept is not None:
            self.no_part_is_released_on_forgotten_evidence()
            self.decide(part, 0, accept, None)

    @rule(part=parts)
    def run_under_a_copys_name(self, part):
        result = self.inspect(f"{part[1]} ({next(self.takes)})", part[0], "sound", None)
        assert result.verdict != "pass" or not self.unshown[part]

    @rule(good=st.booleans(), kill=kills)
    def check_system(self, good, kill):
        before = last_sequence(self.db)
        result = self.inspect(PANEL, None, "crack" if good else "sound", kill)
        self.checked = bool(result and good)
        if last_sequence(self.db) > before:  # a panel whose image was lost in a kill fails its check too
            if self.checked:
                self.unchecked, self.lost_unchecked = set(), None
            self.recalled |= self.unchecked
            if self.lost_unchecked is not None:  # only a person can name them
                self.gap = True
                self.to_name |= self.lost_unchecked

    @rule(part=parts, age=st.sampled_from([0, 0, 0, 1, 2]), accept=st.booleans(), kill=kills)
    def decide(self, part, age, accept, kill):
        runs = [each for each in self.results() if key_of(each) == part]
        if not runs:
            return
        result = runs[max(len(runs) - 1 - age, 0)]
        earlier, shown = decision_in_force(self.db, result.sequence), to_be_shown(self.db, result)
        proposal = Proposal(
            result=result.id,
            supersedes=earlier and earlier.id,
            inspector="ada",
            disposition="accept" if accept else "reject",
            marks=[{"crack": False}] * len(result.indications),
            shown=shown,
            note="seen",
        )
        self.survives(kill, lambda: self.station.decide(proposal))
        made = decision_in_force(self.db, result.sequence)
        if made == earlier:  # the kill came before the logbook had it
            return
        self.tally[made.action or made.disposition] += 1
        if made.action == "first_look":  # he has been shown nothing yet
            return
        self.forgotten.discard(part)
        if accept:
            on_the_page = [] if made.blind else [result, *(result_for(self.db, each) for each in shown)]
            self.unshown[part] -= {image.sha256 for each in on_the_page for image in each.images}
            self.needs_person.discard(part)
            self.recalled.discard(part)
        else:
            self.needs_person.add(part)

    @precondition(lambda self: self.results())
    @rule()
    def a_lapsed_inspector_tries(self):
        last, before = self.results()[-1], self.dispositions()
        proposal = Proposal(result=last.id, inspector="Cy", disposition="accept", marks=[], note="seen")
        clearance = new_command("clear", {"operator": "Cy", "reason": "seen", "results": [last.id]})
        for attempt in (lambda: self.station.decide(proposal), lambda: self.station.command(clearance)):
            with pytest.raises(RefusedError, match="ran out"):
                attempt()
        assert self.dispositions() == before

    @precondition(lambda self: suspects(self.db, 1))
    @rule(kill=kills)
    def clear_the_suspects(self, kill):
        found = suspects(self.db, 99)
        fields = {"operator": "ada", "reason": "seen", "results": [each.id for each in found]}
        before = self.db.value("SELECT count(*) FROM clearances")
        self.survives(kill, lambda: self.station.command(new_command("clear", fields)))
        if self.db.value("SELECT count(*) FROM clearances") > before:
            self.recalled -= set(map(key_of, found))
            if self.gap:  # the person who clears a part that a gap has recalled answers for it
                self.needs_person -= set(map(key_of, found))

    @rule(number=st.sampled_from(NUMBERS), rules=st.sampled_from(list(RULES)), withdraw=st.booleans())
    def change_a_recipe(self, number, rules, withdraw):
        self.write_recipe(number, rules)
        self.station.command(new_command("reload", {}))
        if withdraw:
            self.station.command(new_command("rollback", {}))

    def in_service(self):
        return sorted(recipe.revision for recipe in self.station._setups.current.recipes)

    @rule()
    def back_up(self):
        self.backups.append(self.folder / f"backup {next(self.takes)}")
        back_up(self.db, self.backups[-1])

    @precondition(lambda self: self.backups)
    @rule(which=st.integers(0, 9), by_hand=st.booleans(), clean=st.booleans(), in_hand=st.none() | parts)
    def restore(self, which, by_hand, clean, in_hand):
        backup, before = self.backups[which % len(self.backups)], self.in_service()
        known = self.dispositions()
        if in_hand:  # its image is stored, and shows a crack
            data = picture("crack", self.scans, take := next(self.takes))
            self.showing.add(digest := hashlib.sha256(data).hexdigest())
            shot = self.camera.sink.accept(
                Request(f"ticket {take}", in_hand[1], recipe=in_hand[0], name="a.png")
            )
            journal.store_image(self.db, shot, data)
            self.forgotten.discard(in_hand)
            known.pop(in_hand, None)
        self.stop(clean=clean)
        if by_hand:
            shutil.copy(backup / DATABASE, self.state)
        else:
            restore(backup, self.state, self.name)
        self.start()
        self.checked = False
        self.tally["restores"] += 1
        assert self.in_service() == before
        assert not in_hand or digest in {image.sha256 for each in self.results() for image in each.images}
        assert in_hand or known.items() <= self.dispositions().items()

    @rule()
    def copy_the_whole_folder(self):
        self.stop(clean=True)
        copy = shutil.copytree(self.state, self.folder / f"copy {next(self.takes)}")
        self.copies.append((copy, set(self.unchecked)))
        self.start()

    @precondition(lambda self: self.copies)
    @rule(which=st.integers(0, 9), reconciled=st.booleans())
    def put_the_whole_folder_back(self, which, reconciled):
        self.the_broker_is_there()  # what nobody has heard, and no file holds, cannot be known
        self.stop(clean=True)
        shutil.rmtree(self.state)
        copy, unchecked = self.copies[which % len(self.copies)]
        shutil.copytree(copy, self.state)
        self.lost_unchecked = (self.lost_unchecked or set()) | (self.unchecked - unchecked)
        self.unchecked &= unchecked
        self.backups = []  # they may be of the lost time, whose images have gone
        self.start()
        self.checked, self.gap = False, True
        self.tally["whole folders"] += 1
        self.forgotten |= set(self.heard)
        self.needs_person |= {part for part, digests in self.unshown.items() if digests}
        kept = {image.sha256 for each in self.results() for image in each.images}
        for digests in self.unshown.values():
            digests &= kept
        if reconciled:
            self.reconcile()

    @precondition(lambda self: self.gap)
    @rule()
    def reconcile(self):
        self.needs_person |= self.to_name
        fields = {"operator": "ada", "reason": "compared", "hold": [part for _, part in self.needs_person]}
        self.station.command(new_command("reconcile", fields))
        self.gap, self.recalled, self.to_name = False, set(), set()
        self.tally["reconciled"] += 1

    @rule(first=st.integers(1, 9))
    def a_watcher_asks_for_a_replay(self, first):
        with suppress(RefusedError):
            self.station.command(new_command("replay", {"first": first, "last": first + 20}))

    def dispositions(self):
        return {key_of(each): disposition_at(self.db, each.sequence) for each in self.results()}

    @rule()
    def the_broker_is_there(self):
        def sent():
            self.publisher.retry_now()
            self.publisher.step()
            return not self.station.events.pending(BROKER)

        wait_for(sent)
        marker = self.plant.send("marker", station=self.name, key=None)  # the broker keeps our order
        wait_for(lambda: self.plant.heard("command", id=marker))
        for told in self.plant.heard("disposition", station=self.name):
            self.heard[told["part_number"], told["part"].upper()] = told["disposition"]
        self.plant.messages.clear()
        recorded = self.dispositions()
        for part in self.heard.keys() | recorded.keys():
            assert part in self.forgotten or self.heard.get(part) == recorded.get(part), part
            assert self.heard.get(part) != "accepted" or not self.is_in_doubt(part), part

    def is_in_doubt(self, part):
        return self.unshown[part] or part in self.needs_person or part in self.recalled

    @invariant()
    def no_part_is_released_on_forgotten_evidence(self):
        results = self.results()
        self.no_part_is_released_without_the_look_that_its_recipe_asks_for(results)
        for result in results:
            if new := {image.sha256 for image in result.images} & self.showing - self.recorded:
                self.recorded |= new
                self.unshown[key_of(result)] |= new
        for part, disposition in self.dispositions().items():
            assert disposition != "accepted" or not self.is_in_doubt(part), part
            self.tally["accepted"] += disposition == "accepted"

    def no_part_is_released_without_the_look_that_its_recipe_asks_for(self, results):
        runs = defaultdict(list)
        for result in results:
            runs[key_of(result)].append(result)
        for own in (own for own in runs.values() if disposition_at(self.db, own[-1].sequence) == "accepted"):
            for result in reversed(own):
                if decisions_on(self.db, result.sequence):
                    break
                rules, last = result.recipe.revision.split()[0], result is own[-1]
                assert not (last and rules == "timed" and result.images[0].sha256 in self.untimely)
                assert not (last and rules == "audited")
                assert [cause.code for cause in result.causes] != ["blind_look"]


def read_scans(sound, cracked):
    scans = {"sound": sound, "crack": cracked}
    return {name: cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for name, path in scans.items()}


def explore(folder, model, sound, cracked, *, stories, steps, start=0):
    """Raises with the story that goes wrong, or gives a count of what was tried."""
    scans, broker, tally = read_scans(sound, cracked), Mosquitto(folder).start(), Counter()
    how = settings(
        max_examples=stories,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    try:
        with closing(Subscriber(broker.port)) as plant:
            run_state_machine_as_test(
                seed(start)(lambda: Line(model, scans, plant, broker.port, tally)), settings=how
            )
    finally:
        broker.stop()
    return dict(tally)
