"""The charts of docs/performance.md, in SVG."""

import math

from benchmarks.results import digits

WIDTH, COLORS = 700, ("#2a6fb0", "#b5532a")


def picture(title, left, height, parts):
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
    start += ' font-family="sans-serif" font-size="11">'
    ground = f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
    heading = f'<text x="{left}" y="14" font-weight="bold">{title}</text>'
    return "\n".join([start, ground, *parts, heading, "</svg>\n"])


def speed_ups(gains):
    """Draw each row's speed-up as a bar, on a logarithmic axis from 1."""
    left, doubling, line = 130, 62, 16
    height, parts = line * len(gains) + 44, []
    for k in range(9):
        x = left + k * doubling
        parts += [
            f'<path d="M{x} 36V{height}" stroke="#ddd"/>',
            f'<text x="{x - 6}" y="32">{2**k}x</text>',
        ]
    for i, (name, gain) in enumerate(gains.items()):
        y, width = 42 + i * line, doubling * math.log2(gain)
        parts += [
            f'<text x="{left - 12}" y="{y + 10}" text-anchor="end">{name}</text>',
            f'<path d="M{left} {y + 6}h{width:.1f}" stroke="{COLORS[0]}" stroke-width="11"/>',
            f'<text x="{left + max(width, 0) + 5:.1f}" y="{y + 10}">{digits(gain)}</text>',
        ]
    return picture("Speed-up over boojum-cuda", left, height, parts)


def time_against_memory(title, cards, sides):
    """Draw a line for each side. It has its milliseconds for each of the cards, or None."""
    left, right, top, bottom = 60, WIDTH - 100, 44, 300
    longest = max(ms for times in sides.values() for ms in times if ms)
    power = 10 ** math.floor(math.log10(longest / 6))
    step = next(k * power for k in (1, 2, 5, 10) if 6 * k * power >= longest)
    steps = math.ceil(longest / step)
    places = [left + (right - left) * (i + 0.5) / len(cards) for i in range(len(cards))]

    def height_of(ms):
        return round(bottom - (bottom - top) * ms / (steps * step), 1)

    parts = [
        f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{card}</text>'
        for x, card in zip(places, cards, strict=True)
    ]
    for ms in (k * step for k in range(steps + 1)):
        parts += [
            f'<path d="M{left} {height_of(ms)}H{right}" stroke="#ddd"/>',
            f'<text x="{left - 8}" y="{height_of(ms) + 4}" text-anchor="end">{ms:g}</text>',
        ]
    for (side, times), color in zip(sides.items(), COLORS, strict=True):
        points = [(x, height_of(ms), ms) for x, ms in zip(places, times, strict=True) if ms]
        if not points:
            continue
        line = " ".join(f"{x},{y}" for x, y, _ in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>')
        for x, y, ms in points:
            parts += [
                f'<circle cx="{x}" cy="{y}" r="4" fill="{color}"/>',
                f'<text x="{x + 5}" y="{y - 8}" fill="{color}">{digits(ms)}</text>',
            ]
        parts.append(f'<text x="{x + 40}" y="{y + 4}" fill="{color}">{side}</text>')
    return picture(title, left, bottom + 30, parts)
