"""One thing to time, with the weights and inputs that every library gets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from make_cases import sharpen
from zuko_flows import Json, build

OPS = ("log_prob", "sample", "score", "train_step")

# One call for each set of inputs. It returns the densities, the draws or the gradients.
Calls = list[Callable[[], Any]]


@dataclass(frozen=True)
class Case:
    definition: Json
    op: str = "log_prob"
    rows: int = 1
    dtype: str = "float32"
    device: str = "cpu"

    @property
    def is_continuous(self) -> bool:
        return bool(self.definition["type"] == "CNF")

    def at_tolerance(self, rtol: float, gradient_rtol: float = 0) -> "Case":
        """Only flowgpu has a tolerance for gradients, where 0 is its default."""
        keys = {"rtol": rtol, "atol": rtol / 10, "gradient_rtol": gradient_rtol}
        return replace(self, definition=self.definition | keys)

    def flow(self) -> torch.nn.Module:
        """Zuko's flow. A fresh field hardly moves its points, so that of a CNF is made stronger."""
        torch.manual_seed(0)
        flow = build({k: v for k, v in self.definition.items() if k != "gradient_rtol"})
        sharpen(flow, 3.0 if self.is_continuous else 1.0)
        return flow.to(getattr(torch, self.dtype))

    def inputs(self) -> list[tuple[Any, Any]]:
        """Sets of x and context. A CNF's cost depends on x, so it gets its own draws."""
        random = np.random.default_rng(0)
        sets = []
        for _ in range(2 if self.is_continuous else 4):
            x: Any = random.standard_normal((self.rows, self.definition["features"]), np.float32)
            if self.definition.get("base", {}).get("type") == "uniform":
                x = 0.99 * np.tanh(x)
            if self.is_continuous and self.op != "sample":
                with torch.no_grad():
                    flow = replace(self, dtype="float32").at_tolerance(1e-2).flow()
                    x = flow().transform.inv(torch.from_numpy(x)).numpy()
            width = self.definition.get("context")
            context = random.normal(size=(self.rows, width)).astype(self.dtype) if width else None
            sets.append((x.astype(self.dtype), context))
        return sets

    def probes(self) -> Any:
        shape = (self.rows, self.definition["features"])
        return np.random.default_rng(1).choice([-1.0, 1.0], shape).astype(self.dtype)


# Gives None if the library has no such flow.
Peer = Callable[[Case], Calls | None]
