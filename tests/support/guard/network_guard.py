"""Refuses every connection that would leave this machine, in the test process and in its children."""

import ipaddress
import os
import sys


class LeftLoopback(BaseException):
    """Not an `Exception`, so that no retry loop swallows it."""


def is_local(host):
    if host in (None, "", "localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def check(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if not is_local(host):
        if log := os.environ.get("NETWORK_GUARD_LOG"):
            with open(log, "a") as file:  # noqa: PTH123
                file.write(f"{host}\n")
        raise LeftLoopback(host)


def install():
    sys.addaudithook(check)
