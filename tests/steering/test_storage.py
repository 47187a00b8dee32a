import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from steering import Model, Steer, SteeringError, extract, load_vectors, save_vectors, select
from tests.models import tiny_module

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1" / "vectors.nc"
PAIRS = [("Bob", "Emma"), ("He paid", "She paid"), ("the river", "the money")]


def merge(*vectors):
    return xr.merge(vectors, join="outer", compat="no_conflicts")


@pytest.fixture
def saved(tmp_path):
    def saved(vectors):
        save_vectors(vectors, tmp_path / "v.nc", overwrite=True)
        return load_vectors(tmp_path / "v.nc")

    return saved


@pytest.fixture(scope="module")
def other(tiny_model):
    return extract(tiny_model, PAIRS, concept="名前", method="a-longer-label", language="ja", layers=[1, 2])


def test_a_saved_file_is_the_same_dataset_to_plain_xarray(tiny_vectors, saved, tmp_path):
    xr.testing.assert_identical(saved(tiny_vectors), tiny_vectors)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "v.nc"), tiny_vectors)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_vectors_merge_alike_before_and_after_saving(tiny_vectors, other, saved):
    merged = merge(tiny_vectors, other)
    for again in xr.merge([tiny_vectors, other]), saved(merged), merge(saved(tiny_vectors), saved(other)):
        xr.testing.assert_equal(again, merged)
    for part in tiny_vectors, other:
        steer = Steer(select(saved(merged), concept=part["concept"].item()), 1)
        np.testing.assert_array_equal(steer.direction(1), part["direction"].sel(layer=1).squeeze())
    with pytest.raises(SteeringError, match="never extracted"):
        Steer(merged.sel(concept="river", language="ja"), 1)
    with pytest.raises(SteeringError, match="no layer 0"):
        Steer(merged.sel(concept="名前"), 0)
    with pytest.raises(SteeringError, match="more than one concept"):
        Steer(merged, 1)


def test_a_gap_in_a_saved_file_can_be_filled_later(tiny_model, tiny_vectors, other, saved):
    late = extract(tiny_model, PAIRS, concept="river", language="ja")
    xr.testing.assert_equal(
        saved(merge(saved(merge(tiny_vectors, other)), late)), merge(tiny_vectors, other, late)
    )


def test_merging_another_model_or_other_pairs_under_one_label_raises(tiny_model, tiny_vectors, saved):
    for clash in extract(Model(*tiny_module(seed=1)), PAIRS), extract(tiny_model, PAIRS, concept="river"):
        with pytest.raises(xr.MergeError):
            merge(saved(tiny_vectors), clash)


def test_a_mean_that_merging_spread_over_aggregators_does_not_pass_for_pca(tiny_model, tiny_vectors):
    merged = merge(tiny_vectors, extract(tiny_model, PAIRS, aggregator=["mean", "pca"]))
    assert Steer(merged.sel(concept="river", aggregator="mean"), 1).vector.labels["aggregator"] == "mean"
    with pytest.raises(SteeringError, match="never extracted"):
        Steer(merged.sel(concept="river", aggregator="pca"), 1)


def test_selections_and_arithmetic_are_saved_with_every_dim_and_still_merge(
    tiny_model, tiny_vectors, other, saved
):
    for vectors in (
        2 * tiny_vectors,
        tiny_vectors.sel(concept="river", layer=1),
        tiny_vectors.squeeze() - other.squeeze(),
    ):
        loaded = saved(vectors)
        assert loaded["direction"].dims == ("concept", "method", "language", "layer", "hidden")
        scores = [tiny_model.score(["He"], [" paid"], Steer(each, 1)) for each in (vectors, loaded)]
        assert scores[0] == scores[1]
        merged = select(saved(merge(loaded, other)), concept=loaded["concept"].item())
        np.testing.assert_array_equal(Steer(merged, 1).direction(1), Steer(vectors, 1).direction(1))


def test_nothing_is_overwritten_unasked_and_nothing_empty_is_saved(tiny_vectors, other, tmp_path):
    save_vectors(tiny_vectors, tmp_path / "v.nc")
    with pytest.raises(SteeringError, match="already exists"):
        save_vectors(other, tmp_path / "v.nc")
    with pytest.raises(SteeringError, match="empty"):
        save_vectors(tiny_vectors - other, tmp_path / "v.nc", overwrite=True)
    xr.testing.assert_identical(load_vectors(tmp_path / "v.nc"), tiny_vectors)
    assert [path.name for path in tmp_path.iterdir()] == ["v.nc"]


def test_truncated_foreign_and_newer_files_get_one_line(tiny_vectors, tmp_path):
    whole, path = FIXTURE.read_bytes(), tmp_path / "v.nc"

    def netcdf(dataset):
        return bytes(dataset.to_netcdf(engine="h5netcdf"))

    for content, cause in [
        *((whole[:length], "cut short") for length in range(0, len(whole), 997)),
        (pickle.dumps({"direction": [1.0]}), "not a NetCDF"),
        (netcdf(xr.Dataset({"direction": ("time", [270.0])})), "no steering vectors"),
        (netcdf(tiny_vectors.assign_attrs(format_version=2)), "Upgrade"),
    ]:
        path.write_bytes(content)
        with pytest.raises(SteeringError, match=rf"^[^\n]*{cause}[^\n]*$"):
            load_vectors(path)


def test_a_file_of_format_1_opens_whole():
    vectors = load_vectors(FIXTURE)
    assert dict(vectors["shuffled"].sizes) == {
        "concept": 2,
        "method": 1,
        "language": 2,
        "draw": 5,
        "layer": 3,
        "hidden": 32,
    }
    stored = xr.load_dataset(FIXTURE, engine="h5netcdf")
    for name in "direction", "shuffled", "n_pairs", "residual_norm", "agreement", "split_half":
        np.testing.assert_array_equal(vectors[name], stored[name])
    river = vectors.sel(concept="river", language="en").squeeze()
    described = [river[name].item() for name in ("model", "n_pairs", "read", "aggregated_by", "computed_in")]
    assert described == ["in-memory", 4, "last", "mean", "float32"]
    assert (len(river["revision"].item()), len(river["pairs_hash"].item())) == (40, 16)
    steer = Steer(vectors.sel(concept="河岸"), 2)
    assert (steer.vector.name, steer.controls) == ("河岸 / custom / zh", ("random", "shuffled"))
    assert steer.direction(2)[:2].tolist() == pytest.approx([-0.30543, -0.52369], abs=1e-5)
    assert vectors["pairs_hash"].sel(concept="river", language="zh").isnull().all()
