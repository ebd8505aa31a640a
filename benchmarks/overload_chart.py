"""Draws offered against decided events as an SVG, both as multiples of each plugin's capacity."""

from benchmarks.overload import Curve

_COLOURS = ("#0969da", "#1a7f37", "#bf8700", "#cf222e", "#8250df", "#24292f")
_LEFT, _BOTTOM, _WIDTH, _HEIGHT = 60, 290, 480, 240
_MOST_OFFERED, _MOST_DECIDED = 10.5, 1.5


def _x(offered: float) -> float:
    return round(_LEFT + _WIDTH * offered / _MOST_OFFERED, 1)


def _y(decided: float) -> float:
    return round(_BOTTOM - _HEIGHT * decided / _MOST_DECIDED, 1)


def _line(points: list[tuple[float, float]], colour: str, more: str = "") -> str:
    path = " ".join(f"{_x(offered)},{_y(decided)}" for offered, decided in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {more}/>'


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}" {more}>{text}</text>'


def chart(curves: dict[str, Curve]) -> str:
    middle = 'text-anchor="middle"'
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="840" height="345"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(10, 25, "Events decided a second, as a share of capacity", 'font-weight="bold"'),
        _text(_x(5), _BOTTOM + 42, "Events offered a second, in times the capacity", middle),
    ]
    for share in (0, 0.5, 1, 1.5):
        parts.append(_line([(0, share), (_MOST_OFFERED, share)], "#d0d7de"))
        parts.append(_text(_LEFT - 8, _y(share) + 4, f"{share:.0%}", 'text-anchor="end"'))
    parts += [_text(_x(times), _BOTTOM + 20, str(times), middle) for times in range(11)]
    parts.append(_line([(0, 0.8), (_MOST_OFFERED, 0.8)], "#8c959f", 'stroke-dasharray="4"'))
    parts.append(_text(_x(_MOST_OFFERED), _y(0.8) + 15, "target: 80%", 'text-anchor="end"'))
    for index, (name, curve) in enumerate(curves.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        points = [(p.offered / curve.capacity, p.decided / curve.capacity) for p in curve.points]
        parts.append(_line(points, colour, 'stroke-width="2"'))
        parts += [f'<circle cx="{_x(x)}" cy="{_y(y)}" r="3" fill="{colour}"/>' for x, y in points]
        label = f"{name} ({curve.capacity:.0f}/s)"
        parts.append(_text(_LEFT + _WIDTH + 20, 70 + 24 * index, label, f'fill="{colour}"'))
    return "\n".join([*parts, "</svg>\n"])
