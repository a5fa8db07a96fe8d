"""Serving a built site, by itself or beside a house."""

import json
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Match, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from kforge_script.web.site import SETTINGS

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


class _BesideLobby(Mount):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """A house's own address gives a browser the table, and any other client the lobby."""
        is_browser = "text/html" in Headers(scope=scope).get("accept", "")
        if scope["type"] != "http" or (scope["path"] == "/" and not is_browser):
            return Match.NONE, {}
        return super().matches(scope)


def house_routes(site: Path) -> list[BaseRoute]:
    settings = json.loads((site / SETTINGS).read_bytes()) | {"besideHouse": True}
    return [
        Route(f"/{SETTINGS}", lambda request: JSONResponse(settings, headers=_HEADERS)),
        _BesideLobby("", SiteFiles(site)),
    ]
