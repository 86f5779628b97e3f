"""Has NumPy and the safetensors package write one table in many ways, into samples/."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

folder = Path(__file__).parent / "samples"
table = np.array([[1, 0, 3], [4, 100, 6]])

for name, dtype, order, version in [
    ("f2", "<f2", "C", 1),
    ("f4_big_endian", ">f4", "C", 1),
    ("f4_version_2", "<f4", "C", 2),
    ("f8_version_3", "<f8", "C", 3),
    ("f8_fortran_big_endian", ">f8", "F", 1),
    ("i2_big_endian", ">i2", "C", 1),
    ("i8_fortran", "<i8", "F", 1),
    ("u1", "u1", "C", 1),
]:
    with open(folder / f"{name}.npy", "wb") as file:
        np.lib.format.write_array(file, table.astype(dtype, order), (version, 0))

names = "float16 bfloat16 float32 float64 int8 int16 int32 int64 bool".split()
tensors = {name: torch.tensor(-table).to(getattr(torch, name)) for name in names}
save_file(tensors, folder / "types.safetensors")
