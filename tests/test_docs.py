"""The manual's code runs, its reference is complete, and its links lead somewhere."""

import re
import shutil

import datasets
import huggingface_hub
import pytest
from typer.main import get_command

import analyses
import steering
from analyses.cli import app
from tests import manual
from tests.endpoint_server import serve
from tests.manual import PAGES, ROOT, RUNNERS, blocks
from tests.ndif.scripted import KEY, ScriptedServer

TUTORIAL = ROOT / "docs/your-concept.md"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    manual.write_files(folder)
    return folder


@pytest.fixture(scope="module")
def names(files):
    return manual.given_names(files)


@pytest.fixture
def in_a_copy(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, symlinks=True, dirs_exist_ok=True)
    (tmp_path / "data/polysemy/en").mkdir(parents=True)
    monkeypatch.setenv("FACET_STEERING_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def on_loopback(files, monkeypatch):
    """Stands in for NDIF and the hub's benchmarks. Gives a function that makes a block's URLs local."""

    def benchmark(name, split):
        return datasets.Dataset.from_list([manual.PROBLEM if "MATH" in name else manual.QUESTION])

    with ScriptedServer(files / "tiny") as ndif, serve(manual.endpoint_reply) as endpoint:
        monkeypatch.setenv("NDIF_HOST", ndif.url)
        monkeypatch.setenv("NDIF_API_KEY", KEY)
        monkeypatch.setattr("nnsight.CONFIG.API.HOST", ndif.url)
        monkeypatch.setattr("nnsight.modeling.huggingface._ID_CACHE", {})
        monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", lambda *_, **__: None)
        monkeypatch.setattr(datasets, "load_dataset", benchmark)
        yield lambda code: re.sub(
            r"""https?://[^\s"']+""", lambda url: endpoint.url if url[0].endswith("/v1") else ndif.url, code
        )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_code_runs(page, names, in_a_copy, on_loopback):
    known = dict(names)
    for language, code in blocks(page):
        assert language, f"Name the block's language, or mark it as text:\n{code}"
        if language in RUNNERS and (page, language) != (TUTORIAL, "console"):  # those get the real model
            RUNNERS[language](on_loopback(code), known)


def test_the_tutorials_commands_steer_the_real_model(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code in blocks(TUTORIAL):
        if language == "console":
            manual.run_commands(code, {})
    assert analyses.load_results("runs/river").trials.iloc[0]["margin_change_low"] > 0


def test_the_reference_names_every_command_and_export():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    public = [*steering.__all__, *analyses.__all__, *(f"steer {name}" for name in get_command(app).commands)]
    assert [name for name in public if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
