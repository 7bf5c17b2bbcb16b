"""Joining a Ray cluster that is running. Nothing here ever starts one."""

import logging
import socket

import ray

from streams.errors import BadValue

_PATIENCE = 5.0  # seconds


class ClusterError(OSError):
    """The cluster is out of reach, or a shard has failed for good. What was saved is sound."""


def connect(address: str) -> None:
    """Join the cluster whose head is at HOST:PORT, or with "auto" the one that this machine is part of.

    A process that has joined a cluster already, as by `ray.init`, stays in it.
    """
    if address != "auto":
        _knock(address)
    if not ray.is_initialized():
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        # Or the notice of a dead worker would go to standard output, among a command's JSON.
        ray._private.worker._worker_logs_enabled = False


def check_connected() -> None:
    if not ray.is_initialized():  # or Ray would start a cluster of its own
        raise ClusterError("join a Ray cluster first, with streams.cluster.connect(address)")


def _knock(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
        raise BadValue(f"a Ray address is HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE).close()
    except OSError as error:
        raise ClusterError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None
