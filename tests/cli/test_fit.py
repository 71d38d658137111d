import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftax
import tiny_backbone
from shiftax.api import on_files, reading
from shiftax.model import serialization
from shiftax.report import page
from table_files import TOY_CSV, TOY_LABELS
from toy_commands import FIT, contents, fit, predict, refusal, report_text, write

OTHER_SOURCE = TOY_CSV.replace(",a", ",c")


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--source="], "Give --source=PATH"),
        (["--workdir="], "Give --workdir=PATH"),
        (["--target=absent.csv"], "absent.csv does not exist"),
        (["--target=."], "Give two tables or two folders"),
        (["--method=jdaa"], "Did you mean 'jda'"),
        (["--seed=-1"], "seed must be"),
        (["--set=dim"], "--set=dim=VALUE"),
        (["--set=dim=0"], "dim must be a whole number"),
        (["--set=method=pca"], "A setting of jda cannot be 'method'"),
        (["--set=preprocessing=zscore"], "A preprocessing step cannot be"),
        (["--method=auto", "--set=dim=2"], "auto chooses its own settings"),
        (["--backbone=resnet50"], "are for images"),
        (["--source=.", "--target=.", "--backbone=vgg"], "no backbone 'vgg'"),
        (['--ignore="id'], "stray double quote"),
        (["--workdir=source.csv/out"], "Choose another --workdir"),
        (["--workdir=taken"], "not a plain file"),
        (["--workdir=.", "--target=predictions.csv"], "it is also an input"),
    ],
)
def test_bad_flags_are_refused_before_the_work(monkeypatch, flags, message):
    monkeypatch.delattr(reading.Reader, "both")
    Path("taken/report.html").mkdir(parents=True)
    write("predictions.csv", TOY_CSV)
    assert message in refusal(fit, *flags)
    assert not Path("out").exists()


def test_settings_reach_the_method():
    fit("--set=regularization=0.5", "--set", "preprocessing=source_zscore,unit_length", "--seed=3")
    assert "jda (regularization=0.5) after source_zscore, unit_length" in report_text()
    assert "Seed: 3" in report_text()


@pytest.mark.parametrize(
    ("module", "name"),
    [(page, "as_html"), (on_files, "write_rows"), (serialization, "_write_whole")],
)
def test_a_failed_fit_leaves_the_earlier_results(monkeypatch, module, name):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    fit()
    earlier = contents("out")
    monkeypatch.setattr(module, name, fail)
    assert "No space left" in refusal(fit, source=OTHER_SOURCE)
    assert contents("out") == earlier


@pytest.mark.slow
def test_a_killed_fit_leaves_the_earlier_results():
    fit()
    earlier = contents("out")
    write("source.csv", OTHER_SOURCE)
    # It dies at the last moment: the new arrays are in place, and model.json is a whole draft.
    script = """if True:
        import os, signal, sys
        from shiftax.cli.main import main
        def kill(event, arguments):
            if event == "os.rename" and os.path.basename(arguments[0]).startswith(".model."):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        main()"""
    assert subprocess.run([sys.executable, "-c", script, *FIT]).returncode == -9
    assert earlier.items() < contents("out").items()
    assert predict()["prediction"] == TOY_LABELS
    assert fit(source=OTHER_SOURCE)["prediction"] == ["c", "c", "b", "b"]


@pytest.mark.slow
def test_the_default_method_undoes_a_drift():
    random, labels = np.random.default_rng(0), np.arange(120) % 3
    source, target = (
        pd.DataFrame(6 * np.eye(3)[labels] + random.normal(size=(120, 3)) + drift, columns=[*"uvw"])
        .assign(label=labels)
        .to_csv(index=False)
        for drift in (0, [9, 0, 0])
    )
    result = fit("--method=auto", source=source, target=target)
    assert np.mean(np.array(result["prediction"], int) == labels) > 0.95
    assert predict(new=target) == result
    assert "1 of 3 features moved, 'u' most" in report_text()
    ranking = shiftax.load("out/model").ranking
    assert len(ranking) > 1 and all(row["candidate"] in report_text() for row in ranking)


class TestImages:
    NAMES = ("bike/1.png", "bike/2.png", "mug/1.png", "mug/é,2.png")

    @pytest.fixture
    def flags(self, monkeypatch, tmp_path):
        tiny_backbone.write_images(tmp_path / "all" / "photos", self.NAMES)
        weights = tiny_backbone.install(monkeypatch, tmp_path)
        folders = ("--source=all/photos", "--target=all/photos")
        return f"--weights={weights}", "--backbone=dinov2_small", *folders, "--method=source_only"

    def test_folders_go_through_both_commands(self, flags, monkeypatch):
        result = fit(*flags)
        assert result["prediction"] == ["bike", "bike", "mug", "mug"]
        assert result["path"] == list(self.NAMES)
        assert "from dinov2_small" in report_text() and "Accuracy 100.0%" in report_text()

        monkeypatch.setattr(reading, "_IMAGES_IN_A_PIECE", 2)
        again = predict(flags[0], "--input=all/photos")
        assert (again["prediction"], again["path"]) == (result["prediction"], result["path"])
        assert "Give the same --weights" in refusal(predict, "--input=all/photos")

    def test_folders_that_are_not_classes_measure_nothing(self, flags):
        names = ["july/1.png", "july/2.png", "june/1.png", "june/2.png"]
        tiny_backbone.write_images(Path("months"), names)
        fit(*flags, "--target=months")
        assert "labels that the source lacks: 'july', 'june'" in report_text()
        assert "Accuracy Probably" in report_text()

    def test_an_extra_folder_level_is_explained(self, flags):
        assert "only one class, 'photos'" in refusal(fit, *flags, "--source=all")
