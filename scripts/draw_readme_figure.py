"""Run the README's first example, and keep its figure as docs/prediction.png: `make figure`."""

import contextlib
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(readme.split("```python\n")[1].split("```")[0], {})
        with Image.open("prediction.png") as image:
            small = image.convert("RGB").quantize(48, Image.Quantize.FASTOCTREE)
    small.save(ROOT / "docs" / "prediction.png", optimize=True)
