"""The other libraries that flowgpu is timed against."""

import sys
from pathlib import Path

# The reference scripts say which Zuko flow a definition stands for.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "reference"))
