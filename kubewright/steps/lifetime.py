"""Records when a throwaway cluster expires."""

import datetime
from typing import Any


def run(arguments: dict[str, Any], _secrets: dict[str, Any]) -> dict[str, str]:
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=arguments["ttl_seconds"])
    return {"expires": end.isoformat(timespec="seconds")}
