"""One image's results in a batch's folder: writing what is missing, and replacing them after corrections."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from .. import io
from ..core.feedback import collecting_notices, notify
from ..core.tiles.grid import Array
from ..io.outputs import read_provenance
from ..io.overlays import as_jpeg
from .destinations import AFTER_CORRECTIONS, Destination
from .recipe import ColorRecipe, Recipe
from .saved_work import SavedWork
from .series import Series, Table
from .summaries import Summary, read_summary
from .units import unit_of

_THUMBNAIL_SIDE = 400


@dataclass(frozen=True)
class Results:
    destination: Destination
    #: With where the image came from, and the provenance of its results.
    summary: Summary
    #: Any of "table", "overlay" and "strength".
    extras: Collection[str]

    def kinds(self, recipe: Recipe | ColorRecipe) -> dict[str, str]:
        """From the end of each file's name to what a series calls it."""
        rows, nuclei = (
            ("classes", []) if isinstance(recipe, ColorRecipe) else ("objects", ["nuclei"] * recipe.has_nuclei)
        )
        return {rows if kind == "table" else kind: kind for kind in ("labels", "recipe", *nuclei, *self.extras)}

    def complete(
        self, series: Callable[[], Series], recipe: Any, *, overwrite: bool, inputs: set[object]
    ) -> int | None:
        """Write what is missing, and count the objects; None if nothing was."""
        destination = self.destination
        provenance = self.summary.provenance
        rules = {"overwrite": overwrite, "inputs": inputs}
        missing = destination.to_write(list(self.kinds(recipe)), provenance, overwrite=overwrite, inputs=inputs)
        stored = None if "labels" in missing else read_provenance(destination["labels"])
        known = read_summary(destination.folder, destination.name)
        if not missing and ("table" not in self.extras or (known and known.provenance == stored and not known.error)):
            return None
        own = series()
        if stored and stored.endswith(AFTER_CORRECTIONS):  # the other files must agree with these labels
            own, provenance = SavedWork.load(destination["work"]).resume(own, 0), stored
        return self._write(
            own, missing, provenance, partial(destination.make_way, missing, provenance, **cast(Any, rules))
        )

    def replace(self, series: Series, work: SavedWork) -> None:
        """With the user's corrected work, which is kept beside them."""
        destination = self.destination
        work.save(destination["work"])
        extras = ["table", *(kind for kind in ("overlay", "strength") if destination[kind].exists())]
        own = replace(self, extras=extras)
        provenance = self.summary.provenance.removesuffix(AFTER_CORRECTIONS) + AFTER_CORRECTIONS
        own._write(series, list(own.kinds(series.recipe)), provenance, partial(self.summary.forget, destination.folder))

    def _write(self, series: Series, endings: list[str], provenance: str, before_replacing: Callable[[], None]) -> int:
        kinds, destination = self.kinds(series.recipe), self.destination

        def summarize(table: Table, objects: int, picture: Callable[[int], Array]) -> None:
            facts = {
                "provenance": provenance,
                "unit": unit_of(series.image) or "unnamed",
                "notices": (*self.summary.notices, *notices),
            }
            summary = self.summary.model_copy(update=facts).with_table(table, objects)
            summary.save(destination.folder, table, as_jpeg(picture(_THUMBNAIL_SIDE)))

        # Beside the output, since the temporary folder is often small or held in memory.
        with io.scratch_folder(destination["labels"]) as scratch, collecting_notices() as notices:
            objects = replace(series, blocks=replace(series.blocks, scratch=scratch)).write(
                provenance=provenance,
                before_replacing=before_replacing,
                afterwards=summarize if "table" in self.extras else None,
                **{kinds[ending]: destination[ending] for ending in endings},
            )
        for notice in notices:
            notify(notice)
        return objects
