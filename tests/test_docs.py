"""Every example in the manual runs, and the reference is complete."""

import inspect
import re
import shlex
import sys
from dataclasses import is_dataclass
from pathlib import Path

import pytest

import skforecast_hier as sh
from skforecast_hier.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    for line in "".join(blocks(page, "console")).replace("\\\n", "").splitlines():
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit, match=r"^0$"):
            main()
    assert any(
        getattr(value, "__module__", "").startswith("skforecast_hier") or value is sh
        for value in namespace.values()
    )


def test_the_reference_and_the_top_level_have_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    for package, names in sh._EXPORTS.items():
        assert sorted(getattr(sh, package).__all__) == sorted(names)
        assert f"::: skforecast_hier.{package}" in reference


def public_callables():
    """Yield what users call: functions, constructors and methods, but for those a History hides."""
    hidden = re.search(r"!\^\((.*)\)", (ROOT / "mkdocs.yml").read_text("utf-8"))[1].split("|")
    for thing in (getattr(sh, name) for name in sh.__all__):
        if not (is_dataclass(thing) or thing is sh.SalesDataWarning):  # users construct no others
            yield thing
        for name, method in inspect.getmembers(thing, callable):
            is_ours = str(getattr(method, "__module__", "")).startswith("skforecast_hier")
            if inspect.isclass(thing) and is_ours and name[0] != "_" and name not in hidden:
                yield method


def test_every_parameter_is_described():
    lacking = set()
    for thing in public_callables():
        section = inspect.getdoc(thing).partition("Parameters\n----------\n")[2]
        entries = re.findall(r"^\**(\w[\w, ]*?)(?: :.*)?\n    \S", section, re.M)
        undescribed = {*inspect.signature(thing).parameters} - {
            "self",
            *", ".join(entries).split(", "),
        }
        lacking |= {f"{thing.__qualname__}({name})" for name in undescribed}
    assert not lacking
