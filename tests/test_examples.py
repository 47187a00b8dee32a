"""The local example. tests/ndif/test_wheel.py runs the remote one."""

import runpy
from pathlib import Path

from tests.models import plain_log_probs, tiny_module


def test_the_local_example_prints_the_steered_models_top_tokens(tiny_folder, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["local_trace.py", str(tiny_folder)])
    steer = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "local_trace.py"))["steer"]
    module, tokenizer = tiny_module()
    ids = tokenizer("She sat near the bank and watched the")["input_ids"]
    top = plain_log_probs(module, ids, steer, range(len(ids)))[-1].topk(5).indices
    assert capsys.readouterr().out.splitlines()[-1] == str(
        [tokenizer.decode(token) for token in top.tolist()]
    )
