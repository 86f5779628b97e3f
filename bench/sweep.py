"""Writes seeded random definitions, to look for cliffs in. Usage: sweep.py FOLDER [SEED]"""

import json
import math
import random
import sys
from pathlib import Path
from typing import Any


def random_flow(draw: random.Random) -> tuple[str, dict[str, Any]]:
    def spread(low: int, high: int) -> int:
        """Even in the logarithm, with both ends likely."""
        return min(
            max(round(math.exp(draw.uniform(math.log(low / 1.5), math.log(high * 1.5)))), low), high
        )

    features, width, bins = spread(1, 128), spread(8, 1024), spread(1, 64)
    depth, layers, context = (
        draw.randint(1, 3),
        draw.randint(1, 4),
        draw.choice([0, 0, spread(1, 32)]),
    )
    kind = draw.choice(["NSF", "MAF"] + (["coupling", "NICE"] if features > 1 else []))
    network = {"hidden_features": [width] * depth}
    name = f"{kind.lower()}_{features}+{context}_{layers}x{depth}x{width}"
    definition: dict[str, Any] = {"type": kind, "features": features, "context": context}
    if kind == "coupling":
        spline = {"type": kind, "univariate": {"type": "rqs", "bins": bins}} | network
        masks = [[(i + layer) % 2 for i in range(features)] for layer in range(layers)]
        definition |= {"type": "Flow", "transform": [spline | {"mask": mask} for mask in masks]}
    else:
        definition |= network | {"transforms": layers} | ({"bins": bins} if kind == "NSF" else {})
    return name + (f"_{bins}" if kind in ("NSF", "coupling") else ""), definition


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    draw = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    for _ in range(40):
        name, definition = random_flow(draw)
        (folder / f"{name}.json").write_text(json.dumps(definition))


if __name__ == "__main__":
    main()
