import sys

import pytest

from skforecast_hier.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["skforecast-hier", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        if stop.value.code:
            raise SystemExit(stop.value.code)
        return "".join(capsys.readouterr())

    return run
