"""Run a command beside a real Ray cluster on this machine, whose address it finds in RAY_ADDRESS.

    python tests/support/local_ray.py python -m pytest tests/cluster

Ray asks cloud metadata services and a public DNS server about its host. A scratch HOME and two settings stop
that, and to be sure, all runs in a network namespace that has only loopback. It has a process namespace
too, so no worker outlives the command.
"""

import fcntl
import logging
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

INSIDE = "STREAMGRAM_LOCAL_RAY"  # set for the command
_UNSHARE = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc"]
_UNSHARE += ["--map-root-user"] if os.geteuid() else []
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP


def why_not() -> str | None:
    """Why no cluster can be isolated here, if none can."""
    if not shutil.which("unshare"):
        return "there is no unshare command to make a network namespace with"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"no network namespace can be made: {tried.stderr.strip()}" if tried.returncode else None


def run(command: list[str], **options) -> subprocess.CompletedProcess:
    """Like `subprocess.run`."""
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as home:  # sockets need short paths
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        paths = [str(Path(__file__).resolve().parents[1]), os.environ.get("PYTHONPATH")]
        environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
            INSIDE: "1",
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        return subprocess.run([*_UNSHARE, sys.executable, __file__, *command], env=environment, **options)


def _serve(command: list[str]) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this network namespace has more than loopback")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    import ray

    cluster = ray.init(
        "local",
        num_cpus=0,  # shards reserve none, and Ray would start an idle worker for each
        include_dashboard=False,
        object_store_memory=1 << 30,
        logging_level=logging.ERROR,
        log_to_driver=False,
    )
    return subprocess.call(command, env={**os.environ, "RAY_ADDRESS": cluster.address_info["gcs_address"]})


if __name__ == "__main__":
    if INSIDE in os.environ:
        os._exit(_serve(sys.argv[1:]))  # the end of this first process ends all in the namespace
    sys.exit(why_not() or run(sys.argv[1:]).returncode)
