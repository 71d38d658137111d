"""Results that cannot be replaced, and a file system without locks."""

import errno
import os
from pathlib import Path

import pytest

from shiftax.api import on_files, reading
from table_files import TOY_CSV
from toy_commands import TARGET_CSV, contents, fit, predict, refusal

OTHER = {"source": TOY_CSV.replace(",a", ",c").replace("0.1", "0.2"), "target": TARGET_CSV + "2,0"}
RESULTS = ["predictions.csv", "report.html", "model.json", "to_label.csv", ".to_label.sha256"]


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def hold_open(monkeypatch, name, *, early):
    """Refuses to replace the file, as Windows does: from the start, or once the fit has begun."""
    replace, has_begun = Path.replace, []

    def refusing(draft, path):
        if (early or has_begun) and Path(path).name == name:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, path)

    def fit_model(*arguments, real=on_files.fit_model, **keywords):
        has_begun.append(True)
        return real(*arguments, **keywords)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(on_files, "fit_model", fit_model)
    return has_begun


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_that_cannot_be_replaced_leaves_all_the_old_ones(monkeypatch, name):
    fit()
    earlier = contents("out")
    hold_open(monkeypatch, name, early=False)
    assert "close it" in refusal(fit, **OTHER)
    assert contents("out") == earlier


def test_a_first_fit_that_cannot_write_everything_leaves_no_result(monkeypatch):
    hold_open(monkeypatch, "report.html", early=False)
    assert "report.html" in refusal(fit)
    assert {path.name for path in contents("out")} == {".shiftax.lock"}


def test_a_result_that_is_open_already_is_found_before_the_fit(monkeypatch):
    fit()
    has_begun = hold_open(monkeypatch, "predictions.csv", early=True)
    assert "predictions.csv" in refusal(fit, **OTHER) and not has_begun


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_found_before_the_work(monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    monkeypatch.delattr(reading.Reader, "both")
    assert f"({os.strerror(code)}). Choose another --workdir" in refusal(fit)
    assert f"({os.strerror(code)}). Choose another --output" in refusal(predict)
    assert {path.name for path in Path().iterdir()} == {"source.csv", "target.csv", "new.csv"}
