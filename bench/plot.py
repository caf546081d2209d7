#!/usr/bin/python3
"""Draws an SVG beside each JSON file that the benchmarks have left in a folder."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

Entries = list[dict[str, Any]]
Curves = dict[str, list[tuple[float, float]]]

PLAIN = FuncFormatter(lambda number, _: f"{number:,.10g}")
KEELSON, PEER, MISSED = "#1f6fb2", "#7a7a7a", "#c8502d"


def draw_ratios(rows: Entries) -> Figure:
    """One bar for each row, with the spread of its rounds and its goal."""
    figure = Figure(figsize=(8, 1.1 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        colour = KEELSON if row["ratio"] >= row["goal"] else MISSED
        axes.barh(place, row["ratio"] - 1, left=1, color=colour)
        axes.plot(row["spread"], [place, place], color="black", linewidth=0.8)
        if row["goal"] not in (0, 1):
            axes.plot(row["goal"], place, marker="D", color="black", markersize=3.5)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(PLAIN)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", which="both", alpha=0.25)
    axes.set_xlabel(f"times better than {rows[0]['peer_name']} (line: spread; diamond: goal)")
    return figure


def draw_curves(points: Entries) -> Figure:
    """One panel for each quantity. An axis with a wide range is logarithmic."""
    panels: dict[tuple[str, str], Curves] = defaultdict(lambda: defaultdict(list))
    for point in points:
        panels[point["panel"], point["x_name"]][point["curve"]].append((point["x"], point["y"]))
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(3.2 * columns, 2.7 * rows), layout="constrained")
    for place, ((title, x_name), curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        for name, curve in curves.items():
            dashed = name.endswith(("p50", "a second", "versions"))
            axes.plot(*zip(*curve), label=name, marker=".", linestyle="--" if dashed else "-",
                      color=KEELSON if name.startswith("Keelson") else PEER)
        heights = [y for curve in curves.values() for _, y in curve]
        if max(heights) > 30 * min(heights):
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, 1.15 * max(heights))
        if x_name != "minutes":
            axes.set_xscale("log")
            axes.legend(fontsize=6)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PLAIN)
            axis.set_minor_formatter(NullFormatter())
        axes.set_title(title.replace(": ", ":\n"))
        axes.set_xlabel(x_name)
        axes.grid(alpha=0.25)
    return figure


def main(folder: Path) -> None:
    rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "keelson"})
    for path in sorted(folder.glob("*.json")):
        results = json.loads(path.read_text())
        compared = [row for row in results.get("rows", []) if "ratio" in row]
        if "points" in results:
            figure = draw_curves(results["points"])
        elif compared:
            figure = draw_ratios(compared)
        else:
            continue
        figure.savefig(path.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
