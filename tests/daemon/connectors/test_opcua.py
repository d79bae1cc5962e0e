"""The OPC UA server, as node-opcua's client sees it."""

import asyncio
import json
import struct
import subprocess
from contextlib import closing

import psutil
import pytest
from asyncua import Client, Server, ua
from asyncua.ua.ua_binary import extensionobject_to_binary

from fluxglow.connectors.opcua.flat import OUTPUTS
from fluxglow.connectors.opcua.models import import_models, structure
from fluxglow.connectors.opcua.results import EXTERNAL_RECIPE, NO_RESULT, machinery_result
from tests.support.broker import free_port, wait_for
from tests.support.fixtures import ROOT
from tests.support.station import Daemon

MACHINE = "VisionSystem.VisionStateMachine"
AUTOMATIC, KEPT = f"{MACHINE}.AutomaticModeStateMachine", "VisionSystem.ResultManagement"
NO_ID = {"id": ""}


class RefusedError(Exception):
    pass


class Node:
    """Each method is an action of `client.js`, by the session named in `by`."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("plc", "panel", "stranger"):
            made = f"-keyout {name}.key -out {name}.pem -subj /CN={name}"
            made += f" -addext subjectAltName=URI:urn:test:{name}"
            command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *made.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        self._process = subprocess.Popen(
            ["node", ROOT / "tests/support/opcua/client.js", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, action):
        def do(by="plc", **fields):
            print(json.dumps({"action": action, "as": by, **fields}), file=self._process.stdin, flush=True)
            answer = json.loads(next(line for line in self._process.stdout if line.startswith("="))[1:])
            if "error" in answer:
                raise RefusedError(answer["error"])
            return answer["value"]

        return do

    def close(self):
        self._process.kill()
        self._process.communicate()

    def set(self, by="plc", **values):
        assert set(self.write(by, values={f"Handshake.{name}": v for name, v in values.items()})) == {"Good"}

    def outputs(self, by="plc"):
        return dict(zip(OUTPUTS, self.read(by, names=[f"Handshake.{name}" for name in OUTPUTS]), strict=True))

    def until(self, name, by="plc"):
        return wait_for(lambda: (now := self.outputs(by))[name] and now, name)

    def start_job(self, part, recipe="", view=1):
        return self.call(
            name=f"{AUTOMATIC}.StartSingleJob", given=[NO_ID, {"id": part}, {"id": recipe}, NO_ID, [view]]
        )

    def state(self, machine=AUTOMATIC):
        return self.read(names=[f"{machine}.CurrentState"])[0]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with closing(Node(tmp_path_factory.mktemp("client"))) as made:
        yield made


def start(folder, model, node, port=None, **tables):
    table = {"port": free_port(), "trusted": [node.folder / "plc.pem", node.folder / "panel.pem"]}
    daemon = Daemon(folder, model, port, opcua=table, **tables)
    daemon.url = f"opc.tcp://127.0.0.1:{table['port']}"
    return daemon


def await_server(daemon, count=1):
    wait_for(lambda: daemon.log.count("OPC UA server is at") == count, lambda: daemon.log)


@pytest.fixture(scope="module")
def line(tmp_path_factory, mfl_model, mfl_unseen, node):
    daemon = start(
        tmp_path_factory.mktemp("line"), mfl_model, node, source={"kind": "camera", "virtual_dir": "frames"}
    )
    daemon.show(mfl_unseen / "scan001.png")
    try:
        await_server(daemon.start())
        for name in ("plc", "panel"):
            node.connect(name, url=daemon.url, identity=name)
        yield daemon
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


def take_verdict(node):
    told = node.until("ResultValid")
    node.set(ResultAckId=told["ResultId"], ResultAck=True)
    wait_for(lambda: not node.outputs()["ResultValid"], "the verdict to be taken")
    node.set(ResultAck=False)
    return told["ResultId"], told["ResultPartId"], told["Verdict"]


def test_only_a_listed_certificate_gets_in_and_only_encrypted(line, node, cli):
    assert set(node.endpoints()) == {"SignAndEncrypt"}
    with pytest.raises(RefusedError, match="BadCertificateUntrusted"):
        node.connect("other", url=line.url, identity="stranger")
    assert "refused CN=stranger" in line.log and (line.state / "opcua/refused.der").exists()
    for weaker in ({"mode": "None", "policy": "None"}, {"mode": "Sign"}):
        with pytest.raises(RefusedError):
            node.connect("other", url=line.url, identity="plc", **weaker)
    token = node.connect("other", url=line.url, identity="plc", policy="Aes256_Sha256_RsaPss")
    assert len(token) > 40  # and no count that a stranger could guess
    assert node.write("other", values={"Handshake.Verdict": 1}) != ["Good"]
    assert "2 trusted clients, with triggers" in cli("check", "--config", line.config).stdout


def test_a_client_without_a_certificate_is_refused_even_if_it_ignores_the_endpoints(line):
    async def try_it():
        client = Client(line.url)
        await client.connect_socket()
        await client.send_hello()
        await client.open_secure_channel()
        try:
            await client.uaclient.create_session(ua.CreateSessionParameters())
            await client.uaclient.activate_session(ua.ActivateSessionParameters())
        finally:
            client.disconnect_socket()

    with pytest.raises(ua.uaerrors.BadSecurityPolicyRejected):
        asyncio.run(try_it())


def test_the_flat_handshake_gives_a_verdict_that_only_its_plc_can_acknowledge(line, node):
    node.until("Ready")
    node.set(Lot="L-é7", DevelopedAt="2027-01-04T10:30+01:00", OtherFacts="batch=B7")
    node.set(Trigger=True, TriggerId=7, PartId="SN-é1")
    assert node.until("ExposureComplete")["AnsweredTriggerId"] == 7
    node.set(Trigger=False)
    node.until("ResultValid")
    node.set("panel", ResultAckId=7, ResultAck=True)
    assert take_verdict(node) == (7, "SN-é1", 1)
    result = line.results()[-1]
    assert (result.lot, result.developed_at) == ("L-é7", "2027-01-04T09:30:00.000Z")
    assert result.process == {"batch": "B7"}
    node.set("panel", ResultAck=False)
    for asked, disposition in (("sn-É1", 1), ("unknown", 0)):
        node.set(AskedPartId=asked)
        assert [node.outputs()[name] for name in ("Disposition", "AnsweredPartId")] == [disposition, asked]
    for wrong, refusal in (({"PartId": " "}, 1), ({"TriggerId": 0}, 2), ({"Recipe": 9}, 3), ({"View": 2}, 4)):
        node.set(**{"Trigger": True, "TriggerId": 8, "PartId": "SN-2", "Recipe": 0, "View": 0} | wrong)
        assert node.outputs()["TriggerRefused"] == refusal
        node.set(Trigger=False, Recipe=0, View=0)


@pytest.mark.parametrize("reader", ["panel", "plc"], ids=["another client", "the PLC, connected anew"])
def test_a_part_is_held_unless_its_own_connection_has_read_exposure_complete(line, node, reader):
    node.until("Ready")
    node.set(Trigger=True, TriggerId=9, PartId=f"read by {reader}")
    if reader == "plc":
        node.disconnect()
        node.connect(url=line.url, identity="plc")
    node.until("ExposureComplete", reader)
    node.set(Trigger=False)
    assert take_verdict(node)[2] == 3
    assert "plc_let_go" in [cause.code for cause in line.results()[-1].causes]


def test_a_job_gives_its_events_and_its_result_in_both_models(line, node, sound_scan, flawed_scan):
    for source in ("ns=2;s=VisionSystem", "ns=2;s=ResultManagement", "i=2253"):
        node.subscribe(node=source, fields=["EventType", "3:JobId", "3:ResultContent", "4:Result"])
    node.until("Ready")
    jobs = {}
    for part, scan in (("J-1", sound_scan), ("J-2", flawed_scan)):
        line.show(scan)
        count, started = len(line.results()), node.start_job(part)
        wait_for(lambda: node.state() == "Ready")
        jobs[part] = line.await_results(count + 1)[-1]
        assert started == {"JobId": {"id": jobs[part].id}, "Error": 0}
    line.show(sound_scan)
    failed = jobs["J-2"]

    def of_the_jobs():
        """Events go out at the server's next tick, so those of an earlier part may still be heard."""
        ids = {each.id for each in jobs.values()}
        return [
            (at, kind, job, result)
            for at, kind, job, _, result in node.events()
            if (job["id"] if job else result["resultMetaData"]["resultId"]) in ids
        ]

    heard = wait_for(lambda: len(found := of_the_jobs()) >= 20 and found, node.events)
    for source in ("ns=2;s=VisionSystem", "i=2253"):
        kinds = [kind for at, kind, job, _ in heard if at == source and job == {"id": failed.id}]
        assert kinds == [f"ns=3;i={number}" for number in (1013, 1025, 1023, 1024)]
    told = [result["resultMetaData"] for at, *_, result in heard if at.endswith("Management")]
    assert [(each["partId"], each["resultEvaluation"]) for each in told] == [("J-1", 1), ("J-2", 2)]

    result = node.call(name=f"{KEPT}.GetResultById", given=[{"id": failed.id}, 0])["Result"]
    assert result["resultContent"] == [2, [0, failed.sequence], "; ".join(failed.reasons)]
    assert (result["partId"]["id"], result["processingTimes"]["endTime"]) == ("J-2", failed.time)
    components = node.call(name=f"{KEPT}.GetResultComponentsById", given=[{"id": failed.id}, 0])
    assert components["InternalConfigurationId"]["id"] == failed.model.sha256 and components["IsSimulated"]
    for part, most, wanted, complete in (
        ("j-1", 0, ["J-1"], True),
        ("", 2, ["J-2", "J-1"], None),
        ("J", 0, [], True),
    ):
        given = [0, NO_ID, {"id": part}, *[NO_ID] * 6, most, 0, 0]
        listed = node.call(name=f"{KEPT}.GetResultListFiltered", given=given)
        assert [each["partId"]["id"] for each in listed["ResultList"]] == wanted
        assert listed["IsComplete"] == (complete or len(line.results()) == 2)
    latest = node.call(name="ResultManagement.GetLatestResult", given=[0])
    assert latest == node.call(name="ResultManagement.GetResultById", given=[failed.id, 0])
    assert latest["Result"]["resultMetaData"]["resultEvaluationDetails"] == "; ".join(failed.reasons)
    missing = node.call(name="ResultManagement.GetResultById", given=["none", 0])
    assert missing["Error"] < 0 == missing["Result"]["resultMetaData"]["resultEvaluation"]


def test_an_aborted_job_cannot_pass_and_a_halted_system_takes_none(line, node):
    node.until("Ready")
    count = len(line.results())
    assert node.start_job("A-1")["Error"] == 0
    node.call(name=f"{AUTOMATIC}.Abort", given=[0, ""])
    assert line.await_results(count + 1)[-1].verdict == "review"
    node.until("Ready")
    assert [node.start_job("A-2", **wrong)["Error"] for wrong in ({"recipe": "PN-9"}, {"view": -1})] == [
        -3,
        -4,
    ]
    node.call(name=f"{MACHINE}.Halt", given=[0, ""])
    assert (node.state(MACHINE), node.start_job("A-2")["Error"]) == ("Halted", -5)
    node.call(name=f"{MACHINE}.Reset", given=[0, ""])
    assert (node.state(MACHINE), node.state()) == ("Operational", "Ready")
    assert node.call(name=f"{AUTOMATIC}.StartContinuous", given=[*[NO_ID] * 4, []])["Error"] < 0


@pytest.mark.parametrize(
    ("name", "wrong", "refusal"),
    [
        ("PartId", 1234, 1),
        ("View", {"dataType": "Int16", "value": 2}, 4),
        ("Recipe", {"dataType": "Null"}, 3),
        ("Recipe", {"dataType": "UInt16", "value": 0, "status": "UncertainLastUsableValue"}, 3),
    ],
)
def test_a_write_that_is_not_taken_does_not_leave_the_last_parts_value(line, node, name, wrong, refusal):
    node.until("Ready")
    node.set(TriggerId=20, PartId="the last", View=0, Recipe=0)
    node.write(values={f"Handshake.{name}": wrong})
    node.set(Trigger=True)
    refused = node.outputs()["TriggerRefused"]
    node.set(Trigger=False, View=0, Recipe=0)
    assert refused == refusal


def test_a_recipe_or_a_time_in_another_type_is_not_taken_for_none(tmp_path, node, mfl_model, sound_scan):
    source = {"kind": "camera", "virtual_dir": "frames"}
    daemon = start(tmp_path, mfl_model, node, source=source, station={"recipe": "p.toml"})
    (tmp_path / "p.toml").write_text('part_number = "P"\n[process]\ndevelopment_minutes = [10, 240]\n')
    daemon.show(sound_scan)
    try:
        await_server(daemon.start())
        node.connect("own", url=daemon.url, identity="plc")
        given = [NO_ID, {"id": "SN-1"}, {"dataType": "String", "value": "Q"}, NO_ID, [1]]
        with pytest.raises(RefusedError, match="BadInvalidArgument"):
            node.call("own", name=f"{AUTOMATIC}.StartSingleJob", given=given)
        in_time = {"dataType": "UInt32", "value": 900}
        for number, seconds in enumerate([in_time, 60000, in_time], 1):
            node.until("Ready", "own")
            node.write("own", values={"Handshake.DevelopedSeconds": seconds})
            node.set("own", Trigger=True, TriggerId=number, PartId=f"SN-{number}")
            node.until("ExposureComplete", "own")
            node.set("own", Trigger=False)
        held_for = [[cause.code for cause in each.causes] for each in daemon.await_results(3)]
        assert held_for == [[], ["process_unreadable"], []]
        for recipe, disposition in ((0, 1), ("Q", 0)):
            node.write("own", values={"Handshake.AskedPartId": "SN-1", "Handshake.AskedRecipe": recipe})
            assert node.outputs("own")["Disposition"] == disposition
    finally:
        daemon.kill()


def test_a_folder_station_shows_its_results_and_outlives_its_server(
    tmp_path, node, cli, mfl_model, flawed_scan
):
    daemon = start(tmp_path, mfl_model, node)
    try:
        await_server(daemon.start())
        psutil.Process(daemon.process.pid).children()[0].kill()
        daemon.inspect("T-1", flawed_scan)
        await_server(daemon, 2)
        node.connect("mes", url=daemon.url, identity="panel")
        latest = node.call("mes", name="ResultManagement.GetLatestResult", given=[0])["Result"]
        assert latest["resultMetaData"]["resultEvaluation"] == 2
        node.set("mes", Trigger=True, TriggerId=1, PartId="T-2", AskedPartId="T-1")
        assert [node.outputs("mes")[name] for name in ("Ready", "TriggerRefused", "Disposition")] == [
            False,
            5,
            2,
        ]
    finally:
        daemon.kill()
    daemon.config.write_text(daemon.config.read_text().replace("plc.pem", "plc.key"))
    assert "is no certificate" in cli("run", "--config", daemon.config).stderr


def test_the_structures_are_sent_as_their_specifications_lay_them_out():
    """A generic client follows whatever the server declares, but one built from the NodeSets does not."""

    async def load():
        await (server := Server()).init()
        return await import_models(server)

    models = asyncio.run(load())
    sent = extensionobject_to_binary(machinery_result(models, NO_RESULT))
    # Machinery Result's binary encodings of a result and of its meta data, each with a body and its length.
    assert [struct.unpack_from("<BHIB", sent, at)[2:] for at in (0, 12)] == [(5008, 1), (5005, 1)]
    recipe = extensionobject_to_binary(structure(models.vision, EXTERNAL_RECIPE, Id="P"))
    assert recipe[3:] == struct.pack("<IBiIi", 5002, 1, 9, 0, 1) + b"P"
