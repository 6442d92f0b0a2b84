import pytest
import torch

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
        expected = model(hidden)
        layers.use_onednn(model)
        assert [isinstance(layer, layers.Float32Linear) for layer in model] == [onednn, onednn, False]
        torch.testing.assert_close(model(hidden), expected)
