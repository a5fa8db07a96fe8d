"""`kforge web`: the dice table and the playground, served on loopback or written to a folder."""

import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from kforge_script.cli.options import Json
from kforge_script.cli.output import emit, say, warn
from kforge_script.errors import InputError
from kforge_script.web.site import built_site, copy_site, require_room_for_site

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65_535))]


def web(
    *, out: Path | None = None, port: Port = 8642, arm_mainnet: bool = False, json: Json = False
) -> None:
    """Serve the dice table and the playground on loopback, or write them as a static site.

    Args:
        out: Write the site to this folder, for any host to serve.
        port: A browser keeps each port's channels apart, so come back on the same one.
        arm_mainnet: Let the table play for real money on mainnet.
    """
    if out:
        require_room_for_site(out)
        copy_site(site_for(arm_mainnet), out)
        emit({"out": str(out)}) if json else say(f"wrote the site to {out}")
        return
    import uvicorn

    from kforge_script.web.server import SiteFiles

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise InputError(f"port {port} is taken or not allowed; choose one with --port") from None
    with listener, suppress(KeyboardInterrupt):
        files = SiteFiles(site_for(arm_mainnet))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        if json:
            emit({"url": url})
        else:
            say(f"The table is at {url} and the playground at {url}playground.html")
        sys.stdout.flush()
        config = uvicorn.Config(files, lifespan="off", ws="none", log_level="warning")
        uvicorn.Server(config).run([listener])


def site_for(arm_mainnet: bool) -> Path:
    return built_site(arm_mainnet=arm_mainnet, on_build=lambda: warn("kforge: building the site"))
