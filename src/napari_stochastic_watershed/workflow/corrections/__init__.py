"""Corrections on top of a recipe's labels: stored as pixels, so that they outlive the level and the hierarchy.

    corrector, corrections = Corrector(pipeline), Corrections()      # one of each for each time point
    scene = corrector.show(recipe, corrections)                      # on each slider move, click or undo
    labels = pipeline.space.result(scene.cut)                        # or read any box of `scene.cut`
    corrections = correct(scene, "merge", [(10, 12), (10, 30)])      # .undo(), .redo(), .cleared()

Points are pixel coordinates along the spatial axes. A click that cannot apply raises an `InputError` that says why.
"""

from .drawing import Pen, draw
from .picking import pick
from .review import Doubt, decide, next_doubt
from .scene import Corrector, Scene
from .state import Corrections
from .tools import CLICKS, Tool, correct, detect, scribble, warm_up

__all__ = [
    "CLICKS",
    "Corrections",
    "Corrector",
    "Doubt",
    "Pen",
    "Scene",
    "Tool",
    "correct",
    "decide",
    "detect",
    "draw",
    "next_doubt",
    "pick",
    "scribble",
    "warm_up",
]
