"""Ways to tell that a service is ready."""

import http.client
import socket
from collections.abc import Callable
from pathlib import Path

import amqp

from tests.lab.facts import ADDRESS

Probe = Callable[[], bool]


def exists(path: str | Path) -> Probe:
    return Path(path).exists


def listens(port: int) -> Probe:
    def probe() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    return probe


def answers(port: int) -> Probe:
    def probe() -> bool:
        connection = http.client.HTTPConnection(ADDRESS, port, timeout=30)
        try:
            connection.request("GET", "/")
            response = connection.getresponse()
            response.read()
            return response.status < 500
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    return probe


def consumes(queue: str) -> Probe:
    """A message that is cast to a service before this holds is lost."""

    def probe() -> bool:
        try:
            with amqp.Connection("127.0.0.1", connect_timeout=30, read_timeout=30) as connection:
                return bool(connection.channel().queue_declare(queue, passive=True).consumer_count)
        except (OSError, amqp.AMQPError):
            return False

    return probe
