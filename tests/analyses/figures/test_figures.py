import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from analyses import figures
from analyses.report.vectors import vector_blocks
from steering.errors import SteeringError
from steering.vectors import build_vectors
from tests.made_up_runs import full_run, small_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return full_run(tmp_path_factory.mktemp("figures") / "run")


def cell_texts(figure):
    return {tuple(np.round(text.get_position())): text.get_text() for text in figure.axes[0].texts[::2]}


def test_a_matrix_has_sources_down_and_targets_across_whatever_the_dims_order(run):
    expected = {(0, 0): "83", (1, 0): "25 †", (0, 1): "46", (1, 1): "58 †"}
    matrix = run.transfer["guilt"]
    assert cell_texts(figures.plot_transfer(matrix)) == expected
    assert cell_texts(figures.plot_transfer(matrix.transpose("target", "source", ...))) == expected
    one = matrix.sel({"method": "winograd", "source": "ja", "target": "en"})
    assert cell_texts(figures.plot_transfer(one)) == {(0, 0): "46"}


def test_a_curve_follows_the_trials_in_order(run):
    success, perplexity = figures.plot_curves(run.trials[::-1], "layer").axes
    np.testing.assert_allclose(success.lines[0].get_xydata(), [[1, 400 / 24], [3, 2000 / 24], [5, 1000 / 24]])
    assert list(perplexity.lines[0].get_ydata()) == [34, 50, 40]


def test_the_grid_and_the_trade_off_mark_both_choices(run):
    span, everywhere, trade_off = figures.plot_search(run.search).axes
    marked = [
        {line.get_marker(): line.get_xydata().tolist() for line in ax.lines}
        for ax in (span, everywhere, trade_off)
    ]
    assert (marked[0]["*"], marked[0]["s"], marked[1]["*"]) == ([[3, 1]], [[3, 2]], [])
    np.testing.assert_allclose(marked[2]["*"], [[1 + 4 / 11, 90 * 2 / 4.16]])
    assert span.collections[0].get_array()[1, 3] == pytest.approx(100 * 2 / 4.16)


def test_a_search_without_margins_shades_by_success(run):
    search = run.search.assign(preference=np.nan)
    assert figures.plot_search(search).axes[0].collections[0].get_array()[1, 3] == pytest.approx(
        90 * 2 / 4.16
    )


def test_diagnostics_equal_a_plain_computation(run):
    at = {"method": "winograd", "language": "en", "layer": 2}
    agent, patient = (run.vectors.sel({**at, "concept": role}) for role in ("guilt-agent", "guilt-patient"))
    a, b = agent["direction"].to_numpy(), patient["direction"].to_numpy()
    table = figures.vector_diagnostics(run.vectors).set_index(["vector", "layer"])
    assert len(table) == 4 * 6
    assert table.loc[("guilt-agent / winograd / en", 2), "relative_norm"] == pytest.approx(
        np.linalg.norm(a) / float(agent["residual_norm"])
    )
    cosines = figures.role_cosines(run.vectors)
    assert set(cosines["vector"]) == {"winograd / en"}
    assert cosines["cosine"][2] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-6)


def test_many_nouns_are_drawn_as_their_median(tmp_path):
    run = small_run(tmp_path / "run")
    entries = [
        (
            {"concept": f"noun{size}", "method": "hangman", "language": "en"},
            {"direction": (("layer", "hidden"), [[size]])},
        )
        for size in (1, 2, 3, 4, 50)
    ]
    run.vectors = build_vectors(entries, [0], "tiny", "")
    [line] = next(vector_blocks(run)).figure.axes[0].lines
    assert list(line.get_ydata()) == [3]


def test_chinese_and_japanese_stay_text_without_a_font(run, tmp_path):
    figure = figures.plot_projections(run.projections.replace(" so", "\x07河$x$"))
    with warnings.catch_warnings(action="error"):
        path = figures.save_figure(figure, tmp_path / "tokens.svg")
    assert {"太郎", "\ufffd河$x$"} <= set(ElementTree.parse(path).getroot().itertext())
    assert "太郎" in figure._repr_html_()


def test_a_figure_saves_as_pdf_and_keeps_an_existing_file(run, tmp_path):
    figure = figures.plot_rates(run.trials[:1])
    assert figures.save_figure(figure, tmp_path / "rates.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(SteeringError, match="already exists"):
        figures.save_figure(figure, tmp_path / "rates.pdf")


def test_a_selection_that_cannot_be_drawn_is_refused(run):
    for draw, cause in [
        (lambda: figures.plot_search(run.search.assign(arm=run.search["layer"])), "one arm"),
        (lambda: figures.plot_curves(run.trials[:1], "layer"), "nothing to plot"),
        (lambda: figures.plot_transfer(run.transfer["guilt"], "sucess"), "Choose from: success"),
        (lambda: figures.plot_projections(pd.DataFrame()), "one trial"),
    ]:
        with pytest.raises(SteeringError, match=cause):
            draw()
