"""Records when a throwaway cluster expires."""

import datetime

from kubewright.state.records import Lifetime


def run(args: Lifetime, _: object) -> dict[str, str]:
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=args.ttl_seconds or 0)
    return {"expires": end.isoformat(timespec="seconds")}
