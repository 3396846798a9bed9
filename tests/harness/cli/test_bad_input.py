"""Bad input gets one short message with the cause, exit 2, and nothing is overwritten."""

import json
import shutil
import sys

import numpy as np
import onnx
import pytest

from harness.cli import app
from reference import Case, to_model
from tests.support import ENVIRONMENT, WRAP, XOR, check, command, execute, faulty, run_in, save_case

PAD = Case("Pad", 19, (np.arange(3.0), np.array([1, 0])))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    check(folder / "run", faulty("wrap_before_crop"), *WRAP)
    run_in(folder, "accept", "run", "--baseline", "known.json")
    save_case(folder / "case", PAD)
    (folder / "broken.py").write_text("import no_such_module\n")
    (folder / "notes").mkdir()
    (folder / "notes" / "mine.txt").write_text("precious")
    (folder / "foreign").mkdir()
    (folder / "foreign" / "summary.json").write_text('{"tests": 3}')
    return folder


@pytest.fixture
def refuses(template, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a copy of `template`, and checks how it is refused."""
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(line, words):
        before = files()
        monkeypatch.setattr(sys, "argv", ["onnx-parity", *line.split()])
        with pytest.raises(SystemExit) as leaving:
            app.main()
        error = capsys.readouterr().err
        assert leaving.value.code == 2 and words in error, error
        assert len(error.splitlines()) <= 4 and "Traceback" not in error and files() == before

    return run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check --target tensorflow", "choose from cupy, host"),
        ("check --op LSTM", "choose from Pad, GridSample, BitwiseXor"),
        ("check --precision fp8", "choose from tf32, 16-bit-sums"),
        ("check --opset 10", "from 11 up to"),
        ("check --opset 99", "the newest that the installed onnx knows"),
        ("check --op Mod --opset 28", "Mod is not covered from opset 28 on"),
        ("check --op order --target host", "no kernel"),
        ("check --opset 25-18", "18-25"),
        ("check --type float128", "float32"),
        ("check --mode circular", "wrap"),
        ("check --opset 18 --mode wrap", "widen the selection"),
        ("check --target absent.py:run", "does not exist"),
        ("check --target ort-cpu --python /absent/python", "check its path"),
        ("check --target ort-cpu --option arena", "KEY=VALUE"),
        ("check --target host --optimization none", "ONNX Runtime"),
        ("check --out notes", "mine.txt"),
        ("check --out foreign", "--out"),
        ("check --out notes/mine.txt", "cannot write"),
        ("check --out /proc/parity", "cannot write"),
        ("check --baseline absent.json", "onnx-parity accept"),
        ("check --baseline foreign/summary.json", "did not write it"),
        ("check --baseline run/summary.json", "is unknown"),
        ("fuzz --time 5 --cases 5", "not both"),
        ("fuzz --time 0", "positive"),
        ("fuzz --shard 3/2", "I/N"),
        ("fuzz --corpus notes/mine.txt", "corpus"),
        ("replay absent", "does not exist"),
        ("replay notes", "no model.onnx"),
        ("replay run --target host --out run", "would overwrite"),
        ("report notes --out merged", "--out directory of a run"),
        ("report foreign --out merged", "did not write it"),
        ("accept run --baseline notes/mine.txt", "cannot be used"),
        ("audit absent.onnx", "cannot read"),
        ("audit notes/mine.txt", "whole .onnx file"),
        ("bench speed", "give kernels, or a --target"),
        ("bench mutants", "python -m benchmarks"),
        ("bench kernels --provider-library ep.so", "need a --target other than cupy"),
        ("bench --target cupy --option device_id=1", "need a --target other than cupy"),
        ("bench --target openvino --provider-library ep.so", "ONNX Runtime target"),
        ("check --target ort-cuda --provider-device 1", "device_id=N"),
    ],
)
def test_a_wrong_argument(refuses, line, words):
    refuses(line, words)


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("case/model.onnx", "replay case"),
        ("case/model.onnx", "audit case/model.onnx"),
        ("case/test_data_set_0/input_0.pb", "replay case"),
        ("run/summary.json", "report run --out merged"),
        ("run/findings/*/finding.json", "report run --out merged"),
        ("run/findings/*/model.onnx", "accept run --baseline known.json"),
        ("known.json", "check --baseline known.json"),
        ("known.json", "accept run --baseline known.json"),
    ],
)
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_file(refuses, tmp_path, pattern, line, share):
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    refuses(line, "cannot be used")


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("run/summary.json", "report run --out merged"),
        ("run/summary.json", "check --out run"),
        ("run/findings/*/finding.json", "replay run"),
        ("known.json", "check --baseline known.json"),
    ],
)
def test_a_newer_format(refuses, tmp_path, pattern, line):
    (path,) = tmp_path.glob(pattern)
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 99}))
    refuses(line, "upgrade onnx-parity")


def test_a_huge_pad_is_refused_before_anything_is_allocated(refuses, tmp_path):
    save_case(tmp_path / "huge", PAD.with_inputs({1: np.array([2**40, 0])}), np.zeros(1))
    refuses("replay huge", "past the limit")


def test_nothing_outside_a_folder_is_read(refuses, tmp_path):
    feed = tmp_path / "case" / "test_data_set_0" / "input_0.pb"
    feed.rename(tmp_path / "outside.pb")
    feed.symlink_to(tmp_path / "outside.pb")
    refuses("replay case", "leads out of")

    model, _ = to_model(PAD.with_source(1, "initializer"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../outside.pb")
    model.graph.initializer[0].ClearField("raw_data")
    save_case(tmp_path / "external", PAD.with_source(1, "initializer"))
    (tmp_path / "external" / "model.onnx").write_bytes(model.SerializeToString())
    refuses("replay external", "another file")

    (path,) = tmp_path.glob("run/findings/*/finding.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "id": "../../escape"}))
    refuses("report run --out merged", "not a finding's id")


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ("--target broken.py:run", {}, "no_such_module"),
        (f"--target {faulty('absent')}", {}, "no function or backend class"),
        ("--target host", {"CXX": "/absent/c++"}, "Install g++"),
        ("--target cupy", {"CUDA_VISIBLE_DEVICES": ""}, "CuPy"),
        ("--target ort:Absent", {}, "onnxruntime"),
        ("--target ort-cpu --python /bin/false", {}, "NumPy and onnx"),
    ],
    ids=["import", "name", "compiler", "driver", "provider", "interpreter"],
)
def test_a_target_that_cannot_start_leaves_the_earlier_run(template, arguments, variables, words):
    before = (template / "run" / "summary.json").read_bytes()
    line = command("check", *XOR, "--out", "run", *arguments.split())
    ran = execute(line, template, environment={**ENVIRONMENT, **variables})
    assert ran.status == 2 and words in ran.text and "Traceback" not in ran.text, ran.text
    assert (template / "run" / "summary.json").read_bytes() == before


def test_a_stored_output_that_the_reference_rejects(tmp_path):
    save_case(tmp_path / "case", PAD, np.array([0, 0, 1, 3.0]))
    ran = run_in(tmp_path, "replay", "case", "--target", faulty("correct"))
    assert ran.status == 1 and "disagrees with the reference" in ran.text


def test_names_work_in_any_letter_case(tmp_path):
    ran = check(tmp_path / "out", "HOST", "--op", "bitwiseXOR", "--type", "UInt8", "--opset", "18")
    assert ran.status == 0 and set(ran.record.tally.cells) == {"BitwiseXor-opset18-uint8 pass"}


def test_help_imports_nothing_heavy():
    script = (
        "import sys, harness.cli.app; assert not {'numpy', 'onnx', 'hypothesis'} & set(sys.modules)"
    )
    assert execute([sys.executable, "-c", script], None).status == 0


def test_inputs_are_bound_by_their_names(tmp_path):
    folder = save_case(tmp_path / "case", PAD) / "test_data_set_0"
    first, second = (folder / "input_0.pb").read_bytes(), (folder / "input_1.pb").read_bytes()
    (folder / "input_0.pb").write_bytes(second)
    (folder / "input_1.pb").write_bytes(first)
    ran = run_in(tmp_path, "replay", "case", "--target", faulty("correct"))
    assert ran.status == 0 and "case: pass" in ran.text, ran.text
