"""The one exception that is shown to users as it is, with no traceback."""


class Failure(Exception):
    """Something that the user can fix. The message says what was seen and what to do."""

    @property
    def summary(self) -> str:
        return str(self).partition("\n")[0]
