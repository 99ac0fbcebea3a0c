"""The options with which a command paints its result on a mesh."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from tdadask.cli.output import print_text
from tdadask.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from tdadask.geometry.shapes.mesh import Mesh


@Parameter(name="*", group="Painting")
@dataclass(frozen=True, kw_only=True)
class PaintOptions:
    """Options that locate the result on a shape.

    Parameters
    ----------
    paint
        A mesh file, such as one of the cohort's, to colour by each vertex's contribution.
    ply
        Where to write the coloured mesh.
    """

    paint: str | None = None
    ply: str = "painted.ply"

    def prepare(self, store: "xr.Dataset | xr.DataArray", *, overwrite: bool) -> "Mesh | None":
        """Read the mesh, and raise now any error that would otherwise follow the computation."""
        if self.paint is None:
            if self.ply != PaintOptions.ply:
                raise InputError("--ply needs a mesh to colour; name one with --paint")
            return None

        import tdadask as td
        from tdadask.io.paths import get_suffix, is_file, resolve_location

        if store.attrs["kind"] == "pht":
            raise InputError("--paint needs a store from minkowski, sect or ect, not from pht")
        if get_suffix(self.ply) != ".ply" or resolve_location(self.ply) == resolve_location(
            self.paint
        ):
            raise InputError("--ply must end in .ply, and differ from the mesh given to --paint")
        if is_file(self.ply) and not overwrite:
            raise InputError(f"{self.ply} exists; choose another --ply, or add --overwrite")
        mesh = td.read_shape(self.paint)
        if not isinstance(mesh, td.Mesh):
            raise InputError(
                "--paint takes a mesh; for a mask, use tdadask.vertex_scores in Python"
            )
        return mesh

    def write(
        self, mesh: "Mesh", result: Any, *, like: "xr.Dataset | xr.DataArray", level: float = 0.05
    ) -> None:
        """Write `mesh` with the vertex scores of `result` to the PLY file."""
        import tdadask as td

        scores = td.vertex_scores(mesh, result, like=like, level=level)
        td.write_ply(self.ply, mesh, scores, overwrite=True)
        note = "" if scores.any() else ", in one colour, since nothing is significant"
        print_text(f"Wrote {self.ply}{note}.", file=sys.stderr)
