"""The cluster file's keys for `kubewright reconcile`: which pools it heals, and when it does its upkeep."""

import datetime
import re
import zoneinfo
from typing import Annotated, Literal, get_args

from kubewright.spec.constraints import Between, Check, Text
from kubewright.spec.section import Section, entry

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
DAYS: tuple[Day, ...] = get_args(Day)


def time_of_day(text: str) -> str:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)):
        raise ValueError(f"{text!r} is not a time of day, write it on the 24-hour clock, as in 02:00 or 22:30")
    return f"{int(found[1]):02}:{found[2]}"


def zone_name(text: str) -> str:
    try:
        zoneinfo.ZoneInfo(text)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{text!r} is not a time zone, give a name such as UTC or Europe/Berlin") from None
    return text


class Heal(Section):
    after_seconds: Annotated[int, Between(0, 604800)] = entry(
        "How long a node must have been unhealthy before anything is done to it.", default=300
    )
    discard_local_volumes: bool = entry(
        "Lets a node be replaced although its disk has the only copy of volumes. Their data is then lost.",
        default=False,
    )


class Window(Section):
    days: tuple[Day, ...] = entry("The days on which it opens. By default, every day.", default=())
    start: Annotated[str, Text("line"), Check(time_of_day)] = entry("When it opens, such as `02:00`.")
    hours: Annotated[int, Between(1, 168)] = entry("How long it stays open.", default=4)
    time_zone: Annotated[str, Check(zone_name)] = entry(
        "Of `days` and `start`, such as `Europe/Berlin`.", default="UTC"
    )

    def is_open(self, now: float) -> bool:
        zone, start = zoneinfo.ZoneInfo(self.time_zone), datetime.time.fromisoformat(self.start)
        today = datetime.datetime.fromtimestamp(now, zone).date()
        days = (today - datetime.timedelta(days=back) for back in range(8))
        openings = (
            datetime.datetime.combine(it, start, zone) for it in days if DAYS[it.weekday()] in (self.days or DAYS)
        )
        return any(0 <= now - opening.timestamp() < self.hours * 3600 for opening in openings)


class Maintenance(Section):
    window: Window | None = entry("When upkeep may begin. Without one, at any time.", default=None)
    reboots: bool = entry("Whether nodes are drained and rebooted when their system asks for that.", default=True)
