"""Regenerate the figures of the glossary and of the papers' comparisons: python docs/make_figures.py

The comparisons come from running the examples on that page. It needs the `benchmark` extra.
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

DOCS = Path(__file__).parent
BLUE, GOLD = "#3b82f6", "#d97706"


def save(figure, name):
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=90, bbox_inches="tight")


def glossary():
    knots = [(0, 5), (1, 0.6), (2.1, 2.2), (2.8, 1.5), (4.2, 4.4), (5.8, 0.2), (7.4, 3.6), (8.6, 1.2), (9.6, 5)]
    places, heights = np.transpose(knots)
    x = np.linspace(0, places[-1], 600)
    at = np.interp(x, places, np.arange(len(knots)))
    relief = np.interp(np.floor(at) + (1 - np.cos(np.pi * (at % 1))) / 2, np.arange(len(knots)), heights)
    figure, (top, bottom) = plt.subplots(2, figsize=(9, 5), sharex=True, height_ratios=(3, 1.4))
    top.fill_between(x, -0.9, relief, color="0.85")
    top.plot(x, relief, color="0.2")
    top.fill_between(x, relief, 3.6, where=(x > 7.4) & (relief < 3.6), color=BLUE, alpha=0.3)
    arrow = {"arrowstyle": "->"}
    top.annotate("relief", (0.35, 3.8), (0.9, 4.7), arrowprops=arrow)
    top.annotate("pass", (4.2, 4.4), (4.9, 5.0), arrowprops=arrow)
    top.annotate("", (8.6, 1.2), (8.6, 3.6), arrowprops={"arrowstyle": "<->"})
    top.text(8.45, 3.75, "dynamics", ha="center")
    top.annotate("", (4.2, -0.3), (7.4, -0.3), arrowprops={"arrowstyle": "|-|, widthA=0.3, widthB=0.3"})
    top.text(5.8, -0.75, "basin", ha="center")
    germs = np.array([1.3, 5.2, 6.3, 8.1])
    top.plot(germs, np.interp(germs, x, relief) + 0.15, "o", color=GOLD)
    top.annotate("germs", (5.25, 1.7), (5.5, 3.0), arrowprops=arrow, color=GOLD)
    top.axis("off")
    bottom.bar([2.1, 4.2, 7.4], [0.2, 0.95, 0.7], 0.1, color=["0.6", GOLD, GOLD])
    bottom.axhline(0.5, color=BLUE, linestyle="--")
    bottom.text(0.1, 0.55, "level", color=BLUE)
    for place, height, word in (2.1, 0.2, "merged"), (4.2, 0.95, "kept"), (7.4, 0.7, "kept"):
        bottom.text(place + 0.12, height - 0.12, word)
    bottom.set(ylabel="strength", xticks=[], ylim=(0, 1))
    bottom.spines[["top", "right"]].set_visible(False)
    save(figure, "glossary")


def panels(name, pictures, columns):
    figure, axes = plt.subplots(-(-len(pictures) // columns), columns, figsize=(3.4 * columns, 7.4), layout="tight")
    for axis, (title, (picture, colors)) in zip(axes.flat, pictures.items(), strict=True):
        axis.imshow(picture, cmap=colors, interpolation="antialiased" if colors == "gray" else "nearest")
        axis.set_title(title)
        axis.axis("off")
    save(figure, name)


def comparisons():
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", (DOCS / "papers.md").read_text("utf-8"), re.M | re.S):
        exec(block, names)
    maps = {title: (np.sqrt(each.strength_map()), "gray") for title, each in names["results"].items()}
    panels("strengths", {"image": (names["image"], "gray"), **maps}, 3)
    printed, robust, colors = names["printed"], names["robust"], plt.get_cmap("tab10").colors
    classes = ListedColormap(colors[:3])
    stages = {
        "image": (names["tissue"], None),
        "as printed: concordance map": (printed.concordance, "tab20"),
        "as printed: seeds": (printed.seeds, ListedColormap(["black", *colors[: printed.seeds.max()]])),
        "as printed: classes": (printed.labels, ListedColormap(colors[: printed.labels.max()])),
        "default: seeds": (robust.seeds, ListedColormap(["black", *colors[:3]])),
        "default: classes": (robust.labels, classes),
    }
    panels("color-stages", stages, 3)


if __name__ == "__main__":
    glossary()
    comparisons()
