"""Environment variables that mabsa sets for the libraries that it calls."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.request import getproxies_environment

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def get_proxy_bypass() -> dict[str, str]:
    """Return the variables that add the loopback hosts to `no_proxy`. Without a proxy there are none."""
    proxies = getproxies_environment()
    bypassed_hosts = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if not proxies or bypassed_hosts == ["*"]:
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(dict.fromkeys([*bypassed_hosts, *LOOPBACK_HOSTS])))


def configure_network_access() -> None:
    """Keep loopback traffic from a proxy, and disable the hub's telemetry, in this process and its children."""
    os.environ.update(get_proxy_bypass())
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@contextmanager
def override_environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set `values` in the environment, and restore those variables when the block ends."""
    previous = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(previous)
