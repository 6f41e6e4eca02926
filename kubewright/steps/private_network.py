"""Starts a program in a network namespace of its own, which has loopback and nothing else. It needs no root.

This file also runs there as a script, so it imports the standard library only.
"""

import fcntl
import os
import socket
import struct
import sys

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def command(channel: socket.socket, *program: str) -> list[str]:
    """The process must inherit `channel`, a Unix socket. It sends a UDP socket of its network there."""
    # In a user namespace, root could not read other users' files, such as a checkout under sudo.
    as_root = ("--user", "--map-root-user") if os.geteuid() else ()
    return ["unshare", "--net", *as_root, sys.executable, "-I", "-S", __file__, str(channel.fileno()), *program]


def receive(channel: socket.socket) -> socket.socket | None:
    """None if the machine allows no such namespace."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    return socket.socket(fileno=descriptors[0]) if descriptors else None


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as parent, socket.socket(type=socket.SOCK_DGRAM) as inside:
        fcntl.ioctl(inside, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        socket.send_fds(parent, [b"."], [inside.fileno()])
    os.execve(sys.argv[2], sys.argv[2:], {})
