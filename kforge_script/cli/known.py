"""The options that add to the scripts which a command can recognise."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from kforge_script.explain import Catalog

Templates = Annotated[
    list[str] | None, Parameter(help="A template of your own to recognise. May be repeated.")
]
Artifacts = Annotated[
    list[str] | None, Parameter(help="A SilverScript ABI artifact to recognise. May be repeated.")
]


def catalog_from(templates: list[str] | None, artifacts: list[str] | None) -> "Catalog":
    from kforge_script.explain import Catalog

    return Catalog(templates or (), artifacts or ())
