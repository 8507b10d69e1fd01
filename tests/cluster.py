"""A real Ray cluster of two nodes on loopback, each with a temporary folder of its own."""

import secrets
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
    # Without this, Ray swaps a loopback address for the machine's own.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


class Node:
    def __init__(self, cluster, folder):
        self.folder = folder
        (folder / "ray").mkdir(parents=True)
        # Even with reporting off, Ray asks the clouds' metadata services unless this file exists.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", str(folder))
            patch.setenv("TMPDIR", str(folder))
            self._node = cluster.add_node(
                node_ip_address="127.0.0.1",
                include_dashboard=False,
                object_store_memory=10**8,
            )

    def copies(self):
        """The folders in which runs keep their data on this node."""
        return list(self.folder.glob("upcurve-*"))

    def kill(self):
        for infos in self._node.all_processes.values():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(infos[0].process.pid)
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


@contextmanager
def two_nodes():
    """Yields the cluster, with its `address`, `head` and `worker`. Each node has one CPU."""
    # Not in pytest's folder: the paths of Ray's sockets must be short.
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with pytest.MonkeyPatch.context() as patch, folder:
        for name, value in _ENVIRONMENT.items():
            patch.setenv(name, value)
        from ray.cluster_utils import Cluster  # It reads the environment as it is imported.

        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.head, cluster.worker = (Node(cluster, Path(folder.name, n)) for n in "hw")
            yield cluster
        finally:
            cluster.shutdown()
