"""Run the manual's examples, and save the figure of each one that a picture follows.

python docs/pictures/draw.py
"""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[[^\]]*\]\((.+?)\))?", re.M | re.S)

if __name__ == "__main__":
    plt.switch_backend("agg")
    for page in sorted(DOCS.glob("*.md")):
        examples, namespace = EXAMPLE.findall(page.read_text("utf-8")), {}
        if not any(picture for _, picture in examples):
            continue
        with TemporaryDirectory() as folder, chdir(folder):
            for code, picture in examples:
                exec(compile(code, page.name, "exec"), namespace)
                if picture:
                    plt.savefig(DOCS / picture, bbox_inches="tight")
                plt.close("all")
