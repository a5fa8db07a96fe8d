"""A script's failure, under the node's name for it."""

from kforge_script.errors import RefusedError


class ScriptError(RefusedError):
    def __init__(self, name: str, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.name = name
        self.message = message
        self.offset = offset
