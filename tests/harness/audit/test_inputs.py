"""The inputs of an audit, as users give them and as they are generated."""

import numpy as np
import pytest

from harness.errors import UsageError
from harness.run.audit.inputs import feeds_for
from harness.run.audit.loading import load
from reference import CaseError
from reports.record.files import FormatError
from reports.record.onnx_folder import tensor_bytes
from tests.models import audit, saved
from tests.support import faulty

TEXT = """g (float[batch, n] x, int64[batch, n] ids, int64[batch] lengths) => (float[?, ?] y) {
    t = Gather(table, ids)
    y = Add(x, t)
}"""
X, IDS = np.ones((2, 3), np.float32), np.arange(6).reshape(2, 3)


@pytest.fixture
def model(tmp_path):
    return load(saved(tmp_path, TEXT, table=np.ones(7, np.float32)))


def test_generated_inputs_fit_what_reads_them(model):
    feeds, generated = feeds_for(model, None, ["n=100"])
    assert generated == ["x", "ids", "lengths"] and feeds["x"].shape == (1, 100)
    assert set(feeds["ids"].flat) == set(range(7)) and feeds["lengths"].tolist() == [100]


@pytest.mark.parametrize("how", ["named", "in order", "other types", "test data", "its parent"])
def test_given_inputs_set_the_lengths_of_the_rest(tmp_path, model, how):
    path = tmp_path / "in.npz"
    if how in ("test data", "its parent"):
        (folder := tmp_path / "test_data_set_0").mkdir()
        for number, (name, array) in enumerate({"ids": IDS, "x": X}.items()):
            (folder / f"input_{number}.pb").write_bytes(tensor_bytes(array, name))
        path = folder if how == "test data" else tmp_path
    elif how == "in order":
        np.savez(path, X, IDS)
    else:
        np.savez(path, ids=IDS.astype("i"), x=X.astype(float if how == "other types" else "f"))
    feeds, generated = feeds_for(model, path, ())
    assert [(each.dtype.name, each.shape) for each in feeds.values()] == [
        ("float32", (2, 3)),
        ("int64", (2, 3)),
        ("int64", (2,)),
    ]
    assert generated == ["lengths"] and feeds["ids"].tolist() == IDS.tolist()


@pytest.mark.parametrize(
    ("given", "dims", "words"),
    [
        ({"z": X}, (), "has 'z'; the model takes x, ids, lengths"),
        ({"x": X[0]}, (), r"'x' has shape \[3\], and needs"),
        ({"x": X, "ids": IDS.T}, (), r"needs \[batch=2, n=3\]"),
        ({"x": X}, ["n=4"], r"needs \[batch=2, n=4\]"),
        ({"ids": X / 2}, (), "float32 values that int64 cannot hold"),
        ({"x": np.array([None])}, (), "cannot be used"),
        ({}, (), "has 0 tensors"),
        (None, ["m=4"], "no free axis 'm'; it has batch, n"),
        (None, ["n"], "is not NAME=N"),
        (None, [f"n={2**40}"], "past the limit"),
    ],
)
def test_bad_inputs_are_named(tmp_path, model, given, dims, words):
    if given is not None:
        np.savez(tmp_path / "in.npz", **given)
    with pytest.raises((UsageError, FormatError, CaseError), match=words):
        feeds_for(model, None if given is None else tmp_path / "in.npz", dims)


@pytest.mark.thorough
def test_where_generated_inputs_do_not_run_it_says_which_to_give(tmp_path):
    text = """g (float[n] x, float[2] other) => (float[?, ?] y) <int64[2] shape = {5, 7}> {
        [folded] t = Reshape(x, shape)
        y = Neg(t)
    }"""
    ran = audit(saved(tmp_path, text), faulty("correct"))
    assert ran.status == 2 and "the model stops at folded (Reshape)" in ran.text, ran.text
    assert "Give x with --inputs" in ran.text
    assert audit(tmp_path / "m.onnx", faulty("correct"), "--dim", "n=35").status == 0
