"""A batch as one web page, which needs no other file and runs no script."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from html import escape

import numpy as np

from ..io.overlays import shrunk
from .destinations import AFTER_CORRECTIONS
from .summaries import BINS_PER_OCTAVE, Summary

#: Cards come in folded groups of so many. In a large batch, all but the first groups have small pictures.
_GROUP, _LARGE_PICTURES, _SMALL_SIDE = 120, 480, 96
_WIDTH, _HEIGHT, _LEFT, _BOTTOM = 420, 170, 62, 22
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { margin: 1.5rem auto; padding: 0 1rem; max-width: 88rem }
h1, h2 { font-weight: 600; margin: 1rem 0 .4rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem }
.plots, .cards { display: grid; gap: .8rem; grid-template-columns: repeat(auto-fill, minmax(var(--side), 1fr)) }
.plots { --side: 22rem } .cards { --side: 16rem; margin: .6rem 0 }
figure { margin: 0; padding: .5rem; border: 1px solid #8884; border-radius: 6px; overflow-wrap: anywhere }
.cards figure { content-visibility: auto; contain-intrinsic-size: auto 20rem }
figure.odd { border: 2px solid #e8890c } figure.failed { border: 2px solid #d33 }
img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #111 }
small, em { display: block } em { font-style: normal; font-weight: 600; color: #d9780a } .failed em { color: #d33 }
svg { width: 100%; fill: #3b82f6 } svg text { fill: currentColor; font-size: 12px } svg .odd { fill: #e8890c }
svg path { fill: none; stroke: #8888 } summary { cursor: pointer; padding: .3rem 0 }
"""


def report_page(
    title: str, images: Sequence[Summary], ranked: Sequence[tuple[Summary, str]], thumbnail: Callable[[Summary], bytes]
) -> Iterator[str]:
    """In parts, so that no more than one picture is held."""
    failed, odd = sum(bool(own.error) for own in images), {own.image for own, reason in ranked if reason}
    objects = sum(own.totals.get("objects", 0) for own in images)
    facts = (
        f"{len(images):,} images"
        + f", {objects:,} objects" * bool(objects)
        + f". {failed:,} failed, and {len(odd):,} differ from the rest."
    )
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1><p>{facts}</p><div class=plots>"
    )
    unit = next((own.unit for own in images if own.unit), "")
    titles = {
        "objects": "Objects",
        "median_diameter": f"Median diameter ({unit})",
        "positive_share": "Share of positives",
        "spots": "Spots",
    }
    titles |= {name: f"Share of {name[6:]}" for own in images for name in own.totals if name.startswith("share_")}
    for name, words in titles.items():
        if any(name in own.totals for own in images):
            yield _dots(f"{words}, image by image", images, name, odd)
    if diameters := sum((Counter(own.diameters) for own in images if own.unit == unit), Counter[int]()):
        yield _histogram(f"Diameters of all objects ({unit})", diameters)
    yield "</div><h2>Images, the most unusual first</h2>"
    for first in range(0, len(ranked), _GROUP):
        group = ranked[first : first + _GROUP]
        yield f"<details {'open' * (first == 0)}><summary>{first + 1:,} to {first + len(group):,}</summary>"
        yield "<div class=cards>"
        for own, reason in group:
            picture = thumbnail(own)
            yield _card(own, reason, shrunk(picture, _SMALL_SIDE) if picture and first >= _LARGE_PICTURES else picture)
        yield "</div></details>"


def _card(summary: Summary, reason: str, picture: bytes) -> str:
    totals, remark = summary.totals, summary.error or reason
    facts = [f"{totals[name]:,} {name}" for name in ("objects", "classes", "positives", "spots") if name in totals]
    facts += [f"diameter {totals['median_diameter']:.3g} {summary.unit}"] if "median_diameter" in totals else []
    facts += ["corrected"] * summary.provenance.endswith(AFTER_CORRECTIONS)
    image = f'<img loading=lazy alt="" src="data:image/jpeg;base64,{b64encode(picture).decode()}">' * bool(picture)
    style, notices = "failed" if summary.error else "odd" * bool(reason), escape(" ".join(summary.notices))
    caption = f"<b>{escape(summary.image)}</b><em>{escape(remark)}</em>{escape(', '.join(facts))}"
    return f'<figure class="{style}">{image}<figcaption>{caption}<small>{notices}</small></figcaption></figure>'


def _dots(title: str, images: Sequence[Summary], name: str, odd: set[str]) -> str:
    top, marks = max(own.totals.get(name, 0) for own in images) or 1, []
    for at, own in enumerate(images):
        if name in own.totals:
            x, y = _place((at + 0.5) / len(images), own.totals[name] / top)
            is_marked = own.image in odd or len(images) <= _LARGE_PICTURES
            style = " class=odd" * (own.image in odd)
            tip = f"<title>{escape(own.image)}: {own.totals[name]:.4g}</title>" * is_marked
            marks.append(f"<circle cx={x:.1f} cy={y:.1f} r={3 if is_marked else 1}{style}>{tip}</circle>")
    return _plot(title, marks, top, [(0.0, "first"), (1.0, "last")])


def _histogram(title: str, counts: Counter[int]) -> str:
    low, count, top, bars = min(counts), max(counts) - min(counts) + 1, max(counts.values()), []
    for number, objects in counts.items():
        left, y = _place((number - low) / count, objects / top)
        right, ground = _place((number - low + 0.9) / count, 0)
        bars.append(f'<rect x="{left:.1f}" y="{y:.1f}" width="{right - left:.1f}" height="{ground - y:.1f}"/>')
    ticks = [
        (share, f"{2 ** ((low + share * count) / BINS_PER_OCTAVE):.3g}") for share in np.linspace(0, 1, 5).tolist()
    ]
    return _plot(title, bars, top, ticks)


def _place(across: float, up: float) -> tuple[float, float]:
    return _LEFT + across * (_WIDTH - _LEFT - 16), _HEIGHT - _BOTTOM - up * (_HEIGHT - _BOTTOM - 10)


def _plot(title: str, marks: list[str], top: float, ticks: list[tuple[float, str]]) -> str:
    (left, ground), (right, ceiling) = _place(0, 0), _place(1, 1)
    words = [
        f"<text x={_place(share, 0)[0]:.0f} y={_HEIGHT - 5} text-anchor=middle>{own}</text>" for share, own in ticks
    ]
    for y, value in (ground, 0), ((ground + ceiling) / 2, top / 2), (ceiling, top):
        words.append(
            f"<text x={left - 6} y={y + 4} text-anchor=end>{f'{value:,.0f}' if top >= 100 else f'{value:.3g}'}</text>"
        )
    return (
        f'<figure><figcaption>{escape(title)}</figcaption><svg viewBox="0 0 {_WIDTH} {_HEIGHT}">'
        f'<path d="M{left} {ceiling}V{ground}H{right}"/>{"".join(marks + words)}</svg></figure>'
    )
