"""Devices for the tests: real sshd and adbd servers on this machine, each in namespaces of its own.

There a server gets its own users, sensors and storage, and runs aarch64 programs under qemu,
as a Cortex-A76.
"""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from export_cache import CACHE
from preloading import library_of

SSHD = CACHE / "openssh/bin/sshd"
ADBD = CACHE / "adbd/usr/lib/android-sdk/platform-tools/adbd"
ADB_PORT = 6000  # not among those that adb tries for emulators

# The first bytes of an ELF file for aarch64, and which of their bits count.
AARCH64 = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
AARCH64_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"

# adbd asks for no key, and a network namespace does not hold back its second, virtual socket.
NO_VSOCK = """
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int socket(int family, int type, int protocol) noexcept {
  if (family != AF_VSOCK) return syscall(SYS_socket, family, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}
"""


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is missing")


def qemu_for_aarch64(folder, seen_as):
    """Shell commands, for a new user namespace in which `folder` has the path `seen_as`."""
    require("qemu-aarch64")
    write_script(folder / "qemu", f'exec {shutil.which("qemu-aarch64")} -cpu cortex-a76 "$@"')
    rule = f":arm:M::{AARCH64}:{AARCH64_MASK}:{seen_as}/qemu:"
    return [
        "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc",
        f"printf %s '{rule}' >/proc/sys/fs/binfmt_misc/register",
    ]


class Rig(contextlib.AbstractContextManager):
    """`env` is for modelwhy, and `address` for --on."""

    def __init__(self, folder):
        self.folder = folder
        self.servers = []
        self.env = dict(os.environ)

    def start(self, *command, **options):
        with (self.folder / "servers.log").open("a") as log:
            server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        self.servers.append(server)
        return server

    def wait_for(self, condition):
        log = self.folder / "servers.log"

        def is_up():
            assert all(server.poll() is None for server in self.servers), log.read_text()
            return condition()

        try:
            wait_until(is_up)
        except AssertionError:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for server in self.servers:
            server.terminate()
            server.wait()

    def processes(self, name="modelwhy-"):
        """The ids of the programs that modelwhy has started on it."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = os.fsdecode((process / "cmdline").read_bytes()).split("\0")
                if any(word.startswith(self.kits) and name in Path(word).name for word in words):
                    found.append(int(process.name))
        return found

    def kept(self):
        return sorted((self.root / "files").iterdir())


class Board(Rig):
    """A Linux machine behind sshd. `uname` stands in for that program's answers, and `mounts` are
    shell commands."""

    def __init__(self, folder, uname="Linux x86_64", mounts=(), variables=None, home="home"):
        super().__init__(folder)
        require(SSHD, "ssh", "unshare")
        self.home = folder / home
        self.home.mkdir(exist_ok=True)
        self.root = self.home / ".cache/modelwhy-device"
        self.kits = str(self.root / "kits")
        system, machine = uname.split()
        write_script(folder / "bin/uname", f'[ "$1" = -s ] && echo {system} || echo {machine}')
        for key in "host", "user":
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"ssh://tester@127.0.0.1:{self.port}"
        self.write_server_files({"PATH": "/usr/bin:/bin"} | (variables or {}))
        self.write_client_files()
        steps = [f"mount --bind {folder}/passwd /etc/passwd", *mounts]
        steps += qemu_for_aarch64(folder, folder) if machine == "aarch64" else []
        steps += [f"exec unshare --map-user=1000 --map-group=1000 {SSHD} -De -f {folder}/sshd"]
        self.start("unshare", "-rm", "sh", "-ec", "\n".join(steps))
        self.wait_for(lambda: "listening" in (folder / "servers.log").read_text())

    def write_server_files(self, variables):
        folder = self.folder
        variables["PATH"] = f"{folder}/bin:{variables['PATH']}"
        # A greeting, as some users' start-up files print.
        write_script(folder / "login", 'printf "Welcome"; exec /bin/sh "$@"')
        (folder / "passwd").write_text(f"tester:*:1000:1000::{self.home}:{folder}/login\n")
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {folder}/host",
            f"AuthorizedKeysFile {folder}/user.pub",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in variables.items()),
            *("StrictModes no", "PidFile none", "PerSourcePenalties no"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no"),
        ]
        (folder / "sshd").write_text("\n".join(settings) + "\n")

    def write_client_files(self):
        """ssh finds the user's settings by no variable, so a script names these."""
        folder = self.folder
        (folder / "known").write_text("board " + (folder / "host.pub").read_text())
        settings = [
            *("Host board mac", "HostName 127.0.0.1", f"Port {self.port}", "User tester", "Host *"),
            *(f"IdentityFile {folder}/user", "IdentitiesOnly yes", "IdentityAgent none"),
            *(f"UserKnownHostsFile {folder}/known", "HostKeyAlias board", "BatchMode yes"),
        ]
        (folder / "ssh").write_text("\n".join(settings) + "\n")
        write_script(folder / "client/ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh "$@"')
        self.env["PATH"] = f"{folder}/client:{self.env['PATH']}"

    def logins(self):
        return (self.folder / "servers.log").read_text().count("Accepted publickey")


class Phone(Rig):
    """adbd in a root with Android's shell and tools, mksh and toybox, and no libraries for aarch64.
    It and adb's server have a network of their own. `facts` maps paths under /sys to contents."""

    def __init__(self, folder, properties, cpuinfo, facts, machine="aarch64"):
        super().__init__(folder)
        require(ADBD, "adb", "ip", "mksh", "toybox", "nsenter")
        self.system = folder / "system"
        self.root = self.system / "data/local/tmp/modelwhy-0"
        self.kits = "/data/local/tmp/modelwhy-0/kits"
        self.lay_out(properties, cpuinfo, machine)
        for path, text in facts.items():
            self.set(path, text)
        libraries = "/adbd/usr/lib/x86_64-linux-gnu"
        steps = [
            "ip link set lo up",
            *(qemu_for_aarch64(self.system, "") if machine == "aarch64" else []),
            f"cd {shlex.quote(str(self.system))}",
            *(f"mount --rbind /{name} {name}" for name in ("usr", "dev", "proc")),
            f"mount --bind {CACHE}/adbd adbd",
            "mount --bind cpuinfo proc/cpuinfo",
            f"exec chroot . /usr/bin/env -i PATH=/bin ADBD_PORT={ADB_PORT} LD_PRELOAD=/no-vsock.so "
            f"LD_LIBRARY_PATH={libraries}:{libraries}/android /{ADBD.relative_to(CACHE)}",
        ]
        self.adbd = self.start("unshare", "-rmn", "sh", "-ec", "\n".join(steps))
        listening = f":{ADB_PORT:04X} "
        sockets = [Path(f"/proc/{self.adbd.pid}/net/{name}") for name in ("tcp", "tcp6")]
        self.wait_for(lambda: b"adbd" in Path(f"/proc/{self.adbd.pid}/comm").read_bytes())
        self.wait_for(lambda: any(listening in one.read_text() for one in sockets if one.exists()))
        self.start_adb()

    def lay_out(self, properties, cpuinfo, machine):
        system = self.system
        for name in ["usr", "dev", "proc", "sys", "adbd", "bin", "etc", "data/local/tmp"]:
            (system / name).mkdir(parents=True)
        for name in "lib", "lib64":
            (system / name).symlink_to(f"usr/{name}")
        for tool in subprocess.check_output(["toybox"], text=True).split():
            if tool not in ("sh", "tr", "uname"):
                (system / "bin" / tool).symlink_to("/usr/bin/toybox")
        (system / "bin/tr").symlink_to("/usr/bin/tr")  # Debian's toybox lacks it, unlike Android's
        (system / "bin/sh").symlink_to("/usr/bin/mksh")
        write_script(system / "bin/uname", f'[ "$1" = -s ] && echo Linux || echo {machine}')
        cases = [f"{name}) echo {shlex.quote(value)};;" for name, value in properties.items()]
        write_script(system / "bin/getprop", f"case $1 in {' '.join(cases)} esac")
        (system / "etc/passwd").write_text("shell:*:0:0::/:/bin/sh\n")
        (system / "cpuinfo").write_text(cpuinfo)
        shutil.copy(library_of(NO_VSOCK), system / "no-vsock.so")

    def in_network(self, *command, **options):
        enter = ["nsenter", "--target", str(self.adbd.pid), "-U", "-n", "--preserve-credentials"]
        return self.start(*enter, *command, **options)

    def start_adb(self):
        socket_path = self.folder / "adb"
        self.env["ADB_SERVER_SOCKET"] = f"localfilesystem:{socket_path}"
        self.env.pop("ANDROID_SERIAL", None)
        # An empty /dev/bus/usb keeps the server from a phone that is really plugged in.
        serve = "[ ! -d /dev/bus ] || mount -t tmpfs none /dev/bus; exec adb server nodaemon"
        own = {"HOME": str(self.folder), "ADB_MDNS": "0"}
        self.in_network("unshare", "-m", "sh", "-c", serve, env=self.env | own)
        self.wait_for(socket_path.exists)
        self.serial = f"127.0.0.1:{ADB_PORT}"
        self.address = f"adb://{self.serial}"
        self.plug(self.serial)

    def adb(self, *arguments):
        return subprocess.check_output(["adb", *arguments], env=self.env, text=True)

    def plug(self, serial, state="device"):
        self.adb("connect", serial)
        self.wait_for(lambda: f"{serial}\t{state}" in self.adb("devices"))

    def set(self, path, text):
        file = self.system / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".new").write_text(f"{text}\n")
        file.with_suffix(".new").replace(file)


class Cable(contextlib.AbstractContextManager):
    """A relay to a board. `cut` closes it; `freeze` drops all bytes, as a lost network does."""

    def __init__(self, board):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"ssh://tester@127.0.0.1:{self.listener.getsockname()[1]}"
        self.ends, self.is_frozen, self.bytes_up = [], False, 0
        threading.Thread(target=self.connect, args=[board.port], daemon=True).start()

    def connect(self, port):
        with contextlib.suppress(OSError):
            near = self.listener.accept()[0]
            far = socket.create_connection(("127.0.0.1", port))
            self.ends = [near, far]
            threading.Thread(target=self.relay, args=[far, near], daemon=True).start()
            self.relay(near, far)

    def relay(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.bytes_up += len(data) * (source is self.ends[0])
                if not self.is_frozen:
                    sink.sendall(data)
            if not self.is_frozen:
                sink.shutdown(socket.SHUT_WR)

    def freeze(self):
        self.is_frozen = True

    def cut(self):
        for one in [self.listener, *self.ends]:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.cut()
        for one in [self.listener, *self.ends]:
            one.close()


def end(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
