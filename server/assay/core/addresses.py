"""The addresses of a Dask cluster's scheduler and workers."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit


def is_protected(address: str) -> bool:
    """Whether what is sent there stays on this machine, or is encrypted. Raises ValueError if it is no address."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("tcp", "tls") or not (parts.hostname and parts.port) or parts.username:
        raise ValueError("use tls://HOST:PORT, or tcp://127.0.0.1:PORT")
    with suppress(ValueError):
        if ip_address(parts.hostname).is_loopback:
            return True
    return parts.scheme == "tls" or parts.hostname == "localhost"
