"""What came of teaching, in numbers and in words."""

from dataclasses import dataclass
from typing import Literal

from ...core.reliefs.relief import Metric
from ..recipe import Recipe

Change = Literal["taught", "level", "nothing"]

_SCORES: dict[Metric, tuple[str, str]] = {
    "F1": ("Objects found correctly (F1)", "1 is perfect"),
    "mean IoU": ("Overlap with your labels (mean IoU)", "1 is perfect"),
    "covering": ("Overlap with your regions (covering)", "1 is perfect"),
    "variation of information": ("Splits and merges (variation of information)", "lower is better"),
}
#: Below it, a message asks for more examples.
_FEW_OBJECTS = 10


@dataclass(frozen=True)
class Fit:
    """The recipe to go on with, and the scores of the starting recipe and of that one on the same labels."""

    recipe: Recipe
    metric: Metric
    before: float
    after: float
    #: Whether `after` comes from learners that did not see the labels that they were scored on.
    held_out: bool
    #: What differs from the starting recipe.
    change: Change = "taught"
    #: The starting recipe, in words.
    start: str = "the starting recipe"
    #: How many objects were learned from.
    objects: int = 0
    #: The score of what was learned, if that was not kept.
    learned: float | None = None

    def __str__(self) -> str:
        name, sense = _SCORES[self.metric]
        where = "on labels that it had not seen" if self.held_out else "on labels that it has learned from"
        advice = " More examples will help." * (self.objects < _FEW_OBJECTS)
        return f"{name}: {self.before:.3f} before, {self.after:.3f} after, {where} ({sense}). {self._change()}{advice}"

    def _change(self) -> str:
        if self.change == "taught":
            unproven = "" if self.held_out else " The new examples were too few to show a gain on unseen ones."
            source = f"{self.objects:,} objects, in place of {self.start}"
            return f"It has learned outlines and background from {source}.{unproven}"
        learned = "" if self.learned is None else f" ({self.learned:.3f})"
        outcome = "comes back unchanged" if self.change == "nothing" else "comes back with a better level"
        return f"Learning{learned} was not clearly better than {self.start}, which {outcome}."
