"""Run the benchmarks, one at a time, and write their tables into the manual.

    python benchmarks/regenerate.py [COMMAND ...]

A page names each table's command in a comment, and the output replaces what follows it, up to the
closing comment. Give the start of some commands, such as ``orders`` or ``"accuracy.py main"``, to
run only those. Peers get environments of their own from uv, which must be on the path.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TABLE = re.compile(r"<!-- python benchmarks/(.+?) -->\n(.*?)<!-- end -->", re.S)
#: The Python version and the requirements of the commands that run beside peers.
PEERS = {
    "accuracy.py": ("3.11", "requirements-forecasting.txt"),
    "selection.py speed": ("3.11", "requirements-forecasting.txt"),
    "reconciliation.py peers": ("3.12", "requirements-reconciliation.txt"),
}


def interpreter(command: str) -> list[str]:
    for start, (version, requirements) in PEERS.items():
        if command.startswith(start):
            packages = ["--with-editable", str(ROOT), "--with-requirements", requirements]
            return ["uv", "run", "--isolated", "--no-project", "-p", version, *packages, "python"]
    return [sys.executable]


def regenerate(page: Path, command: str) -> None:
    print(command, flush=True)
    call = [*interpreter(command), *command.split()]
    output = subprocess.check_output(call, cwd=ROOT / "benchmarks", encoding="utf-8")
    text = page.read_text("utf-8")
    start, end = next(table.span(2) for table in TABLE.finditer(text) if table[1] == command)
    page.write_text(f"{text[:start]}\n{output.strip()}\n\n{text[end:]}", "utf-8")


if __name__ == "__main__":
    chosen = [
        (page, table[1])
        for page in sorted((ROOT / "docs").glob("*.md"))
        for table in TABLE.finditer(page.read_text("utf-8"))
        if table[1].startswith(tuple(sys.argv[1:]) or "")
    ]
    if not chosen:
        sys.exit("No table of the manual has such a command.")
    for page, command in chosen:
        regenerate(page, command)
