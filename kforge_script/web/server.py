"""Serving a built site, by itself or beside a house."""

from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

# The pages carry their own content security policy, but this part of one works only as a header.
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


class SiteFiles(StaticFiles):
    """An ASGI application."""

    def __init__(self, site: Path) -> None:
        super().__init__(directory=site, html=True)
        self._twins = {str(path.relative_to(site)) for path in site.rglob("*.gz")}

    async def get_response(self, path: str, scope: Scope) -> Response:
        twin = f"{path}.gz"
        zipped = twin in self._twins and "gzip" in Headers(scope=scope).get("accept-encoding", "")
        # The type that is guessed for a twin's name is that of the file inside.
        response = await super().get_response(twin if zipped else path, scope)
        response.headers.update(_HEADERS | ({"Content-Encoding": "gzip"} if zipped else {}))
        return response
