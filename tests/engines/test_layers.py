import numpy as np
import pytest
import torch

import cotdyn
from cotdyn.engines.protocol import Branch, Tree
from cotdyn.engines.transformers import layers


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("tokens", [0, 1, 37])
def test_either_library_gives_the_same_product(monkeypatch, onednn, tokens):
    monkeypatch.setattr(layers, "ONEDNN", onednn)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 300), torch.nn.Linear(300, 256, False), torch.nn.Linear(256, 8))
    hidden = torch.randn(1, tokens, 256)
    with torch.inference_mode():
        expected, weight = model(hidden), model[0].weight
        layers.use_onednn(model)
        assert [isinstance(layer, layers.Float32Linear) for layer in model] == [onednn, onednn, False]
        torch.testing.assert_close(model(hidden), expected)
        torch.testing.assert_close(model[0].weight, weight)


def test_the_last_mlp_sees_only_the_tokens_that_are_read(toy):
    engine, seen = cotdyn.open_model(toy), []
    for layer in engine.model.model.layers:
        layer.mlp.down_proj.register_forward_hook(lambda layer, inputs, output: seen.append(output.shape[1]))
    tree = Tree("", list(range(30)), [Branch(10, [1, 2]), Branch(30, [3])], [5, 6])
    (scored,) = engine.score([tree])
    assert seen == [33, 2]
    np.testing.assert_allclose(scored.logprobs, engine.reencode(tree, [0, 1]), atol=1e-4)
    assert seen[2:] == [12, 12, 31, 31]
