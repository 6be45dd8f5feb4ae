"""The settings that keep Ray on this machine's loopback, for every test that starts or joins it.

Left alone, Ray listens on the machine's own address and asks the cloud providers' metadata addresses where
it runs, whatever `_node_ip_address` and `RAY_USAGE_STATS_ENABLED` say.
"""

import os

# Ray reads these as it is imported.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def confine_ray(monkeypatch, home):
    """Give this process and its children a home that tells Ray that it is on no cloud."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
