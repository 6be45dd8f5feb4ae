"""The settings that keep Ray on this machine's loopback, for every test that starts or joins it.

By default, Ray listens on the machine's own address, and queries the cloud providers' metadata addresses to
find out where it runs. Setting only `_node_ip_address` and `RAY_USAGE_STATS_ENABLED` prevents neither.
"""

import os

# Ray reads these variables when it is imported.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# Ray gives its workers a low priority by default, so they would time out while other tests use the cores.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (Ray's own spelling)


def confine_ray(monkeypatch, home):
    """Give this process and its children a home folder whose Ray config says that this is not a cloud."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
