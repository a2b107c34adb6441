"""Stand-ins for an arm64 device: QEMU runs the agent, and the loopback driver an emulated DSP."""

import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kernelgen.build.agent import LINUX_TARGET, zig_cc
from kernelgen.build.cache import cached, contents, digest, run_tool
from kernelgen.llama.environment import device_variables
from kernelgen.llama.tools import loopback_driver
from kernelgen.run.remote import ANDROID_FOLDER

GLIBC = Path("/usr/aarch64-linux-gnu")  # Debian's libc6-arm64-cross.
BIONIC = Path(__file__).parent / "device/bionic.c"


def script(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


@cache
def arm_driver():
    return loopback_driver((*zig_cc(), "-target", LINUX_TARGET))


@cache
def android_root():
    """glibc under Android's names."""

    def make(root):
        for name in ("libc.so", "libdl.so"):
            (root / "system/lib64").mkdir(parents=True, exist_ok=True)
            flags = ("-target", LINUX_TARGET, "-shared", "-fPIC", f"-Wl,-soname,{name}", "-ldl", "-lpthread")
            run_tool([*zig_cc(), BIONIC, *flags, "-o", root / "system/lib64" / name])
        (root / "system/bin").mkdir()
        shutil.copy(GLIBC / "lib/ld-linux-aarch64.so.1", root / "system/bin/linker64")

    return cached("programs", digest("android", contents([BIONIC])), make)


class Board:
    """What a command finds once it has reached the device."""

    def __init__(self, root, is_android):
        self.root, self.home, self.tools = root, root / "a user's $HOME", root / "host"
        self.folder = root / "data" if is_android else self.home / ".cache/kernelgen/device"
        self.home.mkdir()
        self._libraries = [arm_driver().parent, GLIBC / "lib", *[android_root() / "system/lib64"] * is_android]
        self._sysroot = android_root() if is_android else GLIBC
        self.log = root / "log"
        self.log.touch()
        script(root / "bin/uname", "echo aarch64")
        script(root / "bin" / ("logcat" if is_android else "journalctl"), f"cat {shlex.quote(str(self.log))}")
        if is_android:
            script(root / "bin/getprop", "")
        variables = shlex.join([f"HOME={self.home}", f"PATH={root / 'bin'}:/usr/bin:/bin"])
        script(root / "login", f'echo "Welcome to the board"\nexec /usr/bin/env {variables} sh -c "$1"')

    def runs(self, image, libraries=None, before="", **variables):
        """The DSP runs `image` in the place of any library. `before` is shell that comes before the agent."""
        settings = [f"{name}={value}" for name, value in (device_variables(image) | variables).items()]
        paths = ":".join(map(str, libraries or self._libraries))
        qemu = shlex.join([shutil.which("qemu-aarch64"), "-L", str(self._sysroot), "-E", f"LD_LIBRARY_PATH={paths}"])
        note = f'printf "%s\\n" $$ "$@" > {shlex.quote(str(self.root / "started"))}'
        script(
            self.root / "bin/env", f'{note}\n{before}\nexec /usr/bin/env "$1" "$2" {shlex.join(settings)} {qemu} "$3"'
        )

    def started(self):
        """The last agent's process id, and its arguments."""
        process, *arguments = (self.root / "started").read_text().splitlines()
        return int(process), arguments

    def without_driver(self):
        return self._libraries[1:]


def plug_in(board, listed="SERIAL\tdevice"):
    """An `adb` that lists these devices, and whose shell is the board's."""
    login, folder = shlex.quote(str(board.root / "login")), str(board.folder)
    script(
        board.tools / "adb",
        f"""[ "$1" = devices ] && printf 'List of devices attached\\n%s\\n\\n' {shlex.quote(listed)} && exit
[ "$1 $3 $4 $#" = "-s shell -T 5" ] || exit 1
printf '%s' "$2" > {shlex.quote(str(board.root / "serial"))}
exec {login} "$(printf '%s' "$5" | sed 's|{ANDROID_FOLDER}|{folder}|g')"
""",
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def sshd(board):
    """A real one, on loopback. The board's `ssh` knows it as `board`, and with a wrong key as `stranger`."""
    root, port = board.root, free_port()
    for name in ("host_key", "key", "other_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / name], check=True)
    (root / "known").write_text(f"[127.0.0.1]:{port} {(root / 'host_key.pub').read_text()}")
    (root / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {root}/host_key\nAuthorizedKeysFile {root}/key.pub\nStrictModes no\n"
        f"PidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"UsePAM {'yes' if os.geteuid() == 0 else 'no'}\n"  # Without it, an account that has no password is locked.
        f'ForceCommand exec {root}/login "$SSH_ORIGINAL_COMMAND"\n'
    )
    (root / "ssh_config").write_text(
        f"Host stranger\nIdentityFile {root}/other_key\nHost board\nIdentityFile {root}/key\n"
        f"Host unknown\nUserKnownHostsFile /dev/null\nHost absent\nPort {free_port()}\n"
        f"Host *\nHostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {root}/known\nIdentitiesOnly yes\n"
        "KexAlgorithms curve25519-sha256\n"
    )
    script(board.tools / "ssh", f'exec {shutil.which("ssh")} -F {root}/ssh_config "$@"')
    log = root / "sshd_log"
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", root / "sshd_config", "-E", log]) as server:
        try:
            while not (log.exists() and "Server listening" in log.read_text()):
                assert server.poll() is None, log.read_text()
                time.sleep(0.02)
            yield
        finally:
            server.terminate()
