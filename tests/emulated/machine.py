"""A Debian machine in qemu. It can reach one broker on this host, and nothing else."""

import base64
import json
import socket
import subprocess
import time

from tests.support.broker import free_port

BROKER = "10.0.2.100"  # the host's broker, as the guest sees it
PATIENCE_S = 1800  # emulation is some twenty times slower than the host
KERNEL_OPTIONS = "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off cryptomgr.notests"
NOT_WHEN_BARE = (
    *("systemd-udev-trigger.service", "systemd-udevd.service", "dbus.service", "mnt.mount"),
    *("modprobe@.service", "systemd-journal-flush.service", "systemd-random-seed.service"),
)


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_S / 3
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return value


class Machine:
    """`share` appears in it, read-only, as /mnt. Its port 502 is `modbus_port` here."""

    def __init__(self, image, folder, share, broker_port):
        self.modbus_port, self._folder, self._process = free_port(), folder, None
        subprocess.run(["cp", "--sparse=always", image / "disk", folder / "disk"], check=True)
        (folder / "empty").mkdir()
        network = [
            "user,id=net,restrict=on",
            f"hostfwd=tcp:127.0.0.1:{self.modbus_port}-:502",
            f"guestfwd=tcp:{BROKER}:1883-cmd:socat STDIO TCP4:127.0.0.1:{broker_port}",
        ]
        self._command = [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-m", "2048", "-smp", "1"),
            # NumPy needs SSE4.2, and AVX is slow to emulate.
            *("-accel", "tcg", "-cpu", "Nehalem"),
            *("-kernel", image / "kernel", "-initrd", image / "initrd"),
            *("-serial", "file:console.log", "-drive", "file=disk,format=raw,if=virtio"),
            *("-netdev", ",".join(network), "-device", "virtio-net,netdev=net,romfile="),
            *("-virtfs", f"local,path={share},mount_tag=share,security_model=none,readonly=on"),
            *("-chardev", "socket,id=agent,path=agent,server=on,wait=off", "-device", "virtio-serial"),
            *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
        ]

    def switch_on(self, *, usb=False, bare=False):
        """With `usb`, qemu's own PTP device is plugged in. It looks like a camera, but takes no picture.

        A `bare` boot is quicker, but cannot `run` anything, since it does not look for devices.
        """
        devices = ["-device", "qemu-xhci", "-device", f"usb-mtp,rootdir={self._folder / 'empty'}"] * usb
        kernel = " ".join([KERNEL_OPTIONS, *(f"systemd.mask={unit}" for unit in NOT_WHEN_BARE * bare)])
        self._process = subprocess.Popen([*self._command, *devices, "-append", kernel], cwd=self._folder)

    def cut_power(self):
        """All that the guest has not yet written to its disk is lost."""
        if self._process:
            self._process.kill()
            self._process.wait()
            (self._folder / "agent").unlink(missing_ok=True)

    def _ask(self, command, **arguments):
        eventually((self._folder / "agent").exists, "qemu")
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(PATIENCE_S)
            agent.connect(str(self._folder / "agent"))
            agent.sendall(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
            return json.loads(agent.makefile().readline())["return"]

    def run(self, script, *, check=True):
        """As root. Gives all that it printed."""
        shell = ["-c" if not check else "-ec", f"exec 2>&1\n{script}"]
        pid = self._ask("guest-exec", **{"path": "/bin/sh", "arg": shell, "capture-output": True})["pid"]
        deadline = time.monotonic() + PATIENCE_S
        while not (status := self._ask("guest-exec-status", pid=pid))["exited"]:
            assert time.monotonic() < deadline, f"this did not end: {script}"
            time.sleep(0.5)
        printed = base64.b64decode(status.get("out-data", "")).decode(errors="replace").strip()
        assert not check or status.get("exitcode") == 0, f"{script}\n{printed}"
        return printed

    def write(self, path, text):
        self.run(f"mkdir -p $(dirname {path})\ncat >{path} <<'END'\n{text}\nEND")

    def unit(self, station, key):
        return self.run(f"systemctl show --value --property {key} fluxglow@{station}")

    def journal(self, station):
        return self.run(f"journalctl --quiet --output cat --unit fluxglow@{station}")
