"""ViLBERT's noise, on a tiny random network under the names of its authors' checkpoint."""

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel

from trials.errors import InputError
from trials.networks.vilbert import Vilbert

TEXT_WIDTH = 64
VISUAL_WIDTH = 16
REGION_WIDTH = 12


@pytest.fixture(scope="module")
def bert():
    torch.manual_seed(0)
    sizes = {"hidden_size": TEXT_WIDTH, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 1}
    return BertModel(BertConfig(**sizes, initializer_range=0.2), add_pooling_layer=False).eval()


@pytest.fixture(scope="module")
def state(bert):
    shapes = {
        "v_embeddings.image_embeddings": (VISUAL_WIDTH, REGION_WIDTH),
        "v_embeddings.image_location_embeddings": (VISUAL_WIDTH, 5),
    }
    shapes |= {
        "v_embeddings.LayerNorm": (VISUAL_WIDTH,),
        "t_pooler.dense": (VISUAL_WIDTH, TEXT_WIDTH),
        "v_pooler.dense": (VISUAL_WIDTH, VISUAL_WIDTH),
    }
    for name in bert.encoder.layer[0].state_dict():
        shapes[f"encoder.v_layer.0.{name.rpartition('.')[0]}"] = (VISUAL_WIDTH,) * (1 if "Norm" in name else 2)
    for n, stream, width in ((1, "v", VISUAL_WIDTH), (2, "t", TEXT_WIDTH)):
        layer_shapes = {f"biattention.{part}{n}": (VISUAL_WIDTH, width) for part in ("query", "key", "value")}
        layer_shapes |= {f"biOutput.{part}{n}": (width, VISUAL_WIDTH) for part in ("dense", "q_dense")}
        layer_shapes |= {f"biOutput.LayerNorm{n}": (width,), f"{stream}_output.LayerNorm": (width,)}
        layer_shapes |= {f"{stream}_intermediate.dense": (8, width), f"{stream}_output.dense": (width, 8)}
        shapes |= {f"encoder.c_layer.0.{name}": shape for name, shape in layer_shapes.items()}
    tensors = {f"{name}.weight": torch.randn(shape) / 3 for name, shape in shapes.items()}
    tensors |= {f"{name}.bias": torch.rand(shape[0]) for name, shape in shapes.items()} | bert.state_dict()
    return {f"bert.{name}": tensor for name, tensor in tensors.items()} | {"cls.predictions.bias": torch.zeros(3)}


def save_checkpoint(state, directory):
    torch.save({name: tensor for name, tensor in state.items() if tensor is not None}, directory / "vilbert.bin")
    return str(directory / "vilbert.bin")


@torch.no_grad()
def test_its_text_only_layers_are_berts(bert, state, tmp_path):
    network = Vilbert(save_checkpoint(state, tmp_path)).eval()
    outputs = []
    ids = torch.tensor([[101, 4937, 2003, 102]])
    network.text_only[-1].register_forward_hook(lambda *arguments: outputs.append(arguments[-1]))
    network(ids, ids > 0, torch.rand(1, 3, REGION_WIDTH), torch.rand(1, 3, 5), torch.ones(1, 3, dtype=torch.bool))
    torch.testing.assert_close(outputs[0], bert(ids, output_hidden_states=True).hidden_states[1][0])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("bert.t_pooler.dense.bias", None, "lacks t_pooler.dense.bias"),
        ("bert.t_pooler.dense.bias", torch.zeros(3), "do not fit"),
        ("vil_logit.weight", torch.zeros(3), "no place for"),
    ],
)
def test_another_layout_is_refused(state, tmp_path, name, value, message):
    with pytest.raises(InputError, match=message):
        Vilbert(save_checkpoint(state | {name: value}, tmp_path))


def test_a_curriculum_gets_its_noise_from_regions_and_their_boxes(runner, small, state, tmp_path):
    rng = np.random.default_rng(0)
    directory = tmp_path / "regions" / "train"
    for part in ("_att", "_box"):
        (directory / part).mkdir(parents=True)
    for image in (small / "images").iterdir():
        np.savez(directory / "_att" / f"{image.stem}.npz", feat=rng.normal(size=(12, REGION_WIDTH)))
    settings = [
        "model=memnet",
        "strategy=dynamic",
        "features.noise=vilbert",
        f"datasets.small.regions={directory.parent}",
    ]
    assert "features.vilbert_checkpoint" in runner.plan(*settings).tables[0].list_rows()[0].not_run
    settings.append(f"features.vilbert_checkpoint={save_checkpoint(state, tmp_path)}")
    assert "_box" in runner.plan(*settings).tables[0].list_rows()[0].not_run

    def compute_noise(size):
        for image in (small / "images").iterdir():
            np.save(directory / "_box" / f"{image.stem}.npy", np.tile([0, 0, size, size], (12, 1)))
        run = runner.run(*settings)
        assert any("pools" in departure for departure in map(str, run.cell.departures))
        return run.noise

    first = compute_noise(10)
    second = compute_noise(200)
    assert first["coarse"] != first["fine"] and first["coarse"] != second["coarse"]
    assert all(min(scores) == 0 and len(set(scores)) == 24 for scores in first.values())
