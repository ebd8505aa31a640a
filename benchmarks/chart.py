"""Draws the standard case as an SVG."""

import statistics

from benchmarks.rounds import Rounds

_PANELS = {
    "rate": "Events per second, 64 in flight",
    "p50": "p50 in µs, one at a time (less is better)",
}


def chart(results: dict[str, Rounds]) -> str:
    parts, y = [], 0
    for figure, title in _PANELS.items():
        y += 30
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{title}</text>')
        values = {name: statistics.median(rounds[figure]) for name, rounds in results.items()}
        for name, value in values.items():
            y += 24
            width = round(400 * value / max(values.values()))
            colour = "#8c959f" if name.startswith("cpex") else "#0969da"
            parts += [
                f'<text x="160" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="170" y="{y - 14}" width="{width}" height="18" fill="{colour}"/>',
                f'<text x="{176 + width}" y="{y}">{value:,.0f}</text>',
            ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="650" height="{y + 20}"'
    head += (
        ' font-family="sans-serif" font-size="14">\n<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *parts, "</svg>\n"])
