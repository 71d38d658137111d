from matplotlib.figure import Figure
from PIL import Image

from shiftax.benchmarks.plots import plot_curves


def test_each_term_gets_a_panel_and_a_torn_last_line_is_left_out(tmp_path, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: figures.append(f) or save(f, *a, **k))
    log = tmp_path / "metrics.jsonl"
    log.write_text('{"step": 1, "loss": 2}\n{"step": 2, "loss": 1, "$a^$": 90}\n{"step": 3, "lo')
    plot_curves(log, tmp_path / "curves.png")
    curves = {axes.get_title(): axes.lines[0].get_xydata().tolist() for axes in figures[0].axes}
    assert curves == {"loss": [[1, 2], [2, 1]], "$a^$": [[2, 90]]}
    with Image.open(tmp_path / "curves.png") as image:
        assert image.format == "PNG"
