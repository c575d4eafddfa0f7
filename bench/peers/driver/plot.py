"""Lateness against load as an SVG: no background, and colours for light and dark pages alike."""

import itertools
import math
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT = 760, 420
LEFT, RIGHT, TOP, BOTTOM = 72, 600, 36, 366
INK = "#777d86"
COLOURS = ["#2b7fe0", "#cc5f14", "#2a9150", "#a463d6"]
LINE_HEIGHT = 16


class Point(NamedTuple):
    scheduler: str
    triggers: int
    p50_ms: float
    p99_ms: float
    sustained: bool


class Axis:
    """Logarithmic, over the whole decades that hold the values."""

    def __init__(self, values: list[float], start: int, end: int) -> None:
        self.low = math.floor(math.log10(min(values)))
        self.high = max(math.ceil(math.log10(max(values))), self.low + 1)
        self.start, self.end = start, end

    def at(self, value: float) -> float:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> Iterator[tuple[float, str]]:
        """Each with its place, and a label if it is a power of ten."""
        for power in range(self.low, self.high + 1):
            yield self.at(10**power), f"{10**power:,}"
            if power < self.high:
                yield from ((self.at(times * 10**power), "") for times in range(2, 10))


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    return (
        f'<text x="{x}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'
    )


def grid(across: Axis, up: Axis) -> Iterator[str]:
    def rule(path: str, label: str) -> str:
        return f'<path d="{path}" stroke="{INK}" opacity="{0.45 if label else 0.12}"/>'

    for x, label in across.ticks():
        yield rule(f"M{x} {TOP}V{BOTTOM}", label) + (label and text(x, BOTTOM + 19, label))
    for y, label in up.ticks():
        yield rule(f"M{LEFT} {y}H{RIGHT}", label) + (label and text(LEFT - 8, y + 4, label, "end"))
    yield text((LEFT + RIGHT) / 2, HEIGHT - 12, "Triggers that fire every second")
    yield f'<g transform="rotate(-90)">{text(-(TOP + BOTTOM) / 2, 18, "Lateness in ms")}</g>'


def plot(points: list[Point]) -> str:
    across = Axis([point.triggers for point in points], LEFT, RIGHT)
    up = Axis([ms for point in points for ms in (point.p50_ms, point.p99_ms)], BOTTOM, TOP)
    parts = list(grid(across, up))
    if not all(point.sustained for point in points):
        parts.append(text(RIGHT, TOP - 14, "A ring marks a load that was not sustained", "end"))

    ends = []
    schedulers = dict.fromkeys(point.scheduler for point in points)
    for scheduler, colour in zip(schedulers, itertools.cycle(COLOURS)):
        own = [point for point in points if point.scheduler == scheduler]
        for name, dashes in (("p50", "6 4"), ("p99", "none")):
            line = [(across.at(p.triggers), up.at(getattr(p, f"{name}_ms"))) for p in own]
            path = " ".join(f"{x},{y}" for x, y in line)
            parts.append(f'<g stroke="{colour}" stroke-width="2" fill="none">')
            parts.append(f'<polyline points="{path}" stroke-dasharray="{dashes}"/>')
            for (x, y), point in zip(line, own, strict=True):
                mark = f'r="2.5" fill="{colour}"' if point.sustained else 'r="6"'
                parts.append(f'<circle cx="{x}" cy="{y}" {mark}/>')
            parts.append("</g>")
            ends.append((line[-1][1], line[-1][0], f"{scheduler} {name}", colour))

    # Labels stand in the margin, clear of each other, with a thread to their line's end.
    row = -math.inf
    for y, x, label, colour in sorted(ends):
        row = max(y, row + LINE_HEIGHT)
        thread = f"M{x + 8:.1f} {y}L{RIGHT + 12} {row:.1f}"
        parts.append(f'<path d="{thread}" stroke="{colour}" stroke-dasharray="1 3"/>')
        parts.append(text(RIGHT + 16, row + 4, label, "start", colour))

    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" role="img">'
    )
    return "\n".join([head, "<title>Lateness against load</title>", *parts, "</svg>\n"])
