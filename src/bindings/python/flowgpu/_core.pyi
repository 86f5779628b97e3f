from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, TypeAlias

# NumPy's arrays, anything with __dlpack__, or nested lists.
_Array: TypeAlias = Any
_Path: TypeAlias = str | PathLike[str]

class Error(Exception): ...
class ArgumentError(Error, ValueError): ...
class ShapeError(ArgumentError): ...
class DefinitionError(Error, ValueError): ...
class FileError(Error, OSError): ...
class DeviceError(Error): ...
class TrainingError(Error): ...
class OutOfMemoryError(Error, MemoryError): ...
class Options: ...

class Flow:
    """Arrays of the flow's dtype and device are read in place, and others are converted.
    Results are NumPy arrays, or for input on a GPU, objects with __dlpack__."""

    @property
    def features(self) -> int: ...
    @property
    def context(self) -> int: ...
    @property
    def dtype(self) -> Literal["float32", "float64"]: ...
    @property
    def device(self) -> str: ...
    @property
    def definition(self) -> dict[str, Any]: ...
    def summary(self) -> str:
        """The layers, and which kernels run and why. On CUDA it compiles them."""
    def save(self, path: _Path) -> None: ...
    def log_prob(self, x: _Array, context: _Array = None, *, seed: int = 0) -> _Array:
        """The seed is that of the probes of a Hutchinson trace."""
    def score(self, x: _Array, context: _Array = None, *, seed: int = 0) -> tuple[_Array, _Array]:
        """log_prob, and its gradient by x."""
    def forward(self, x: _Array, context: _Array = None, *, seed: int = 0) -> tuple[_Array, _Array]:
        """z, and log |det dz/dx|."""
    def inverse(self, z: _Array, context: _Array = None, *, seed: int = 0) -> tuple[_Array, _Array]:
        """x, and log |det dx/dz|."""
    def sample(
        self, count: int, context: _Array = None, *, seed: int = 0, on_device: bool = False
    ) -> _Array:
        """(count, features), or (M, count, features) for M contexts."""
    def sample_and_log_prob(
        self, count: int, context: _Array = None, *, seed: int = 0, on_device: bool = False
    ) -> tuple[_Array, _Array]: ...
    def fit(
        self,
        x: _Array,
        context: _Array = None,
        weights: _Array = None,
        *,
        epochs: int = 100,
        steps: int = 0,
        batch_size: int = 0,
        lr: float = 2e-3,
        cosine: bool = True,
        clip: float = 5,
        weight_decay: float = 0,
        loss: Literal["likelihood", "flow-matching"] = "likelihood",
        validation: float = 0.1,
        patience: int = 20,
        standardize: bool = True,
        seed: int = 0,
        checkpoint: _Path | None = None,
        resume: bool = False,
        drop_missing: bool = False,
    ) -> dict[str, Any]:
        """Returns steps, skipped_steps, epochs, loss, best_loss, best_epoch, stopped_early,
        training_rows, validation_rows, dropped_rows, gaussian_loss and notes. A loss that does not
        exist is NaN. A flow made without a dtype changes to float64 if the data needs that."""

def options(device: str, dtype: str | None, threads: int, seed: int, kernels: str) -> Options: ...
def from_json(definition: str, options: Options, /) -> Flow: ...
def flow_for(definition: str, x: _Array, context: _Array, options: Options) -> Flow: ...
def from_tensors(definition: str, tensors: Mapping[str, _Array], options: Options, /) -> Flow: ...
def load(path: _Path, weights: _Path | None, options: Options) -> Flow: ...
