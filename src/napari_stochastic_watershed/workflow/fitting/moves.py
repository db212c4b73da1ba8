"""The changes that fitting tries on a recipe. Each move lists alternatives for one setting."""

from collections.abc import Callable
from typing import Any

from ...core.reliefs.relief import Metric
from ...core.steps.chain import Step
from ...core.steps.extinction import Extinction
from ...core.steps.germs import Germs
from ...core.steps.regroup import Regroup
from ..recipe import PRESETS, Recipe
from .scoring import last_step

#: Gives a number for an "auto": the median over the examples of what the getter reads from the resolved recipe.
Typical = Callable[[Recipe, Callable[[Any], Any]], float]
Move = Callable[[Recipe, Typical], list[Recipe]]


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def with_germs(recipe: Recipe, **changes: Any) -> Recipe:
    """Change the last step."""
    *before, germs = (step for step in recipe.steps if step.enabled)
    return recipe.replace(steps=[*before, germs.replace(**changes)])


def last_germs(recipe: Recipe) -> Germs | None:
    germs = last_step(recipe)
    return germs if isinstance(germs, Germs) else None


def other_presets(recipe: Recipe) -> list[Recipe]:
    """For when the wrong one was chosen, such as dark membranes for bright ones."""
    kept = recipe.relief.model_dump(include={"foreground"})
    return [
        recipe.replace(
            name=other.name, relief=other.relief.replace(**kept), dissimilarity=other.dissimilarity, steps=other.steps
        )
        for other in map(Recipe.preset, PRESETS)
        if other.relief.has_background == recipe.relief.has_background and other.name != recipe.name
    ]


def _relief(name: str, *values: Any) -> Move:
    return lambda recipe, _: [recipe.replace(relief=recipe.relief.replace(**{name: value})) for value in values]


def _relief_scaled(name: str, *factors: float, most: float = float("inf")) -> Move:
    def move(recipe: Recipe, typical: Typical) -> list[Recipe]:
        now = typical(recipe, lambda resolved: getattr(resolved.relief, name))
        return _relief(name, *(min(rounded(now * factor), most) for factor in factors))(recipe, typical)

    return move


def _object_size(recipe: Recipe, typical: Typical) -> list[Recipe]:
    now = typical(recipe, lambda resolved: resolved.object_size)
    return [recipe.replace(object_size=rounded(now * factor)) for factor in (0.8, 1.25)]


def _dissimilarity(recipe: Recipe, _: Typical) -> list[Recipe]:
    return [recipe.replace(dissimilarity=name) for name in ("pass", "average")]


def _chain(recipe: Recipe, _: Typical) -> list[Recipe]:
    """The chains that do best on membranes, with each relief and dissimilarity, since those suit different ones."""
    dynamics = Extinction()
    by_depth = Germs(object_size="auto", measure="depth", gamma=6, contrast=0.1)
    by_level = Germs(object_size="auto", measure="volume", gamma=8, contrast=0.5)
    by_volume = by_level.replace(gamma=2)
    chains: list[list[Step]] = [[dynamics, by_level], [dynamics, by_depth], [by_depth], [by_volume], [dynamics]]
    return [
        recipe.replace(relief=recipe.relief.replace(equalize=equalize), dissimilarity=name, steps=chain)
        for equalize in (True, False)
        for name in ("pass", "average")
        for chain in chains
    ]


def _steps_scaled(kind: type[Step], name: str, *factors: float) -> Move:
    def scaled(step: Step, factor: float) -> Step:
        return step.replace(**{name: rounded(getattr(step, name) * factor)}) if isinstance(step, kind) else step

    return lambda recipe, _: [recipe.replace(steps=[scaled(step, by) for step in recipe.steps]) for by in factors]


def _contrast(recipe: Recipe, typical: Typical) -> list[Recipe]:
    """Probabilities round to 1, so a higher contrast opens levels that no strength can tell apart."""
    germs = last_germs(recipe)
    if germs is None or germs.contrast is None:
        return []
    now = typical(recipe, lambda resolved: (last_germs(resolved) or germs).contrast)
    return [with_germs(recipe, contrast=rounded(now * factor)) for factor in (1, 2, 4)]


def moves(recipe: Recipe) -> list[Move]:
    """What to try in one round, the most promising first."""
    by_metric: dict[Metric, list[Move]] = {
        "F1": [
            _relief("threshold", 0.15, "auto", 0.6),
            _relief_scaled("threshold", 0.8, 1.2, most=0.9),
            _relief_scaled("faintest", 0.65, 1.5, most=0.9),
            _relief("blend", 0.15, 0.3, 0.45, 0.6),
            _relief("thinnest", 0, 0.25, 0.35, 0.45),
            _relief_scaled("smallest", 0.5, 2, most=0.6),
            _object_size,
        ],
        "variation of information": [_chain, _object_size],
        "covering": [_dissimilarity, _relief("chroma", 1, 2.5, 4, 6), _steps_scaled(Regroup, "size_weight", 0.7, 1.4)],
    }
    common = _steps_scaled(Germs, "gamma", 0.6, 1.6), _contrast, _relief_scaled("sigma", 0.7, 0.85, 1.2, 1.4)
    return [*by_metric[recipe.relief.metric], *common]
