import pytest
import torch

from relviz.backbones.pretrained import load_frozen
from relviz.errors import RelvizError


@pytest.mark.parametrize("config", ['{"model_type": "siglip"}', '{"model_ty'])
def test_a_download_that_was_cut_short_gets_a_sentence(tmp_path, config):
    (tmp_path / "config.json").write_text(config)
    (tmp_path / "model.safetensors").write_bytes(b"\x40\0\0\0\0\0\0\0{")
    with pytest.raises(RelvizError, match="damaged: delete"):
        load_frozen("SiglipModel", "some/model", tmp_path, torch.device("cpu"))
