"""What stands among the settings for a program's value that is secret, or that a preview does not know."""

from ipaddress import IPv4Address, IPv4Network
from typing import Any, Self

#: What stands in a secret's place, as in Pulumi's output.
HIDDEN = "[secret]"
#: It stands for a text that only `up` will know.
UNKNOWN = "(known-after-up)"


class _Text(str):
    def __str__(self) -> str:
        """So that `str()` keeps the class."""
        return self


class Secret(_Text):
    """It reads as `HIDDEN`, so only code that asks for `value` can leak it."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        made = cls(HIDDEN)
        made.value = value
        return made


class UnknownText(_Text):
    """It tells the loader that a program's value is unknown. The loaded settings have a plain `UNKNOWN` for it."""


class _Unknown:
    def __str__(self) -> str:
        return UNKNOWN


class _UnknownAddress(_Unknown, IPv4Address):
    pass


class _UnknownRange(_Unknown, IPv4Network):
    pass


# Reserved ones, which overlap nothing that a cluster may use.
ADDRESS, RANGE = _UnknownAddress("241.0.0.1"), _UnknownRange("240.0.0.0/8")


def is_unknown(value: object) -> bool:
    """Of a text, an address or a range. Only a preview has such a value."""
    return str(value) == UNKNOWN
