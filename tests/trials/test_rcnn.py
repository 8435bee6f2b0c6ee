"""The two detectors of detectron2, where it is installed."""

from pathlib import Path

import pytest
import torch

from orchestrator.planning.features import RCNN
from tests.support import read_csv, run_mabsa, write_sweep
from trials.errors import InputError
from trials.features.cache import Entry

pytestmark = pytest.mark.slow


CONFIGS = {name: config for name, (config, _) in RCNN.items()}


def save_random_weights(path, detector, changes=None):
    detectron2 = pytest.importorskip("detectron2")
    from detectron2.config import get_cfg
    from detectron2.modeling import build_model

    settings = get_cfg()
    configs = Path(detectron2.__file__).parent / "model_zoo/configs"
    settings.merge_from_file(str(configs / f"{CONFIGS[detector]}.yaml"))
    settings.MODEL.DEVICE = "cpu"
    torch.manual_seed(0)
    weights = build_model(settings).state_dict()
    weights["backbone.bottom_up.stem.conv1.weight"] /= 1e4  # untrained, the activations would overflow
    weights["roi_heads.box_predictor.cls_score.bias"][15] = 8  # so that it sees cats
    changed = weights | (changes or {})
    torch.save({"model": {name: tensor for name, tensor in changed.items() if tensor is not None}}, path)


@pytest.mark.parametrize(
    ("saved_detector", "changes", "message"),
    [
        ("mask-rcnn", {}, "belong to another network, such as roi_heads.mask_head"),
        ("faster-rcnn", {"roi_heads.box_head.fc2.bias": torch.zeros(7)}, "1 tensors have another shape"),
        ("faster-rcnn", {"roi_heads.box_head.fc2.bias": None}, "1 tensors are missing"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, saved_detector, changes, message):
    save_random_weights(tmp_path / "rcnn.pth", saved_detector, changes)
    from trials.features.rcnn import Rcnn

    with pytest.raises(InputError, match=message):
        Rcnn(torch.device("cpu"), CONFIGS["faster-rcnn"], str(tmp_path / "rcnn.pth"), side=96)


def test_detectron2_serves_regions_names_and_fine_noise(small, tmp_path):
    """The weights are random, so this shows the plumbing and nothing about the detections."""
    for detector in CONFIGS:
        save_random_weights(tmp_path / f"{detector}.pth", detector)
    features = {
        "detector": "mask-rcnn",
        "fine_detector": "faster-rcnn",
        "detector_side": 96,
        "mask_rcnn_checkpoint": "mask-rcnn.pth",
        "faster_rcnn_checkpoint": "faster-rcnn.pth",
    }
    grid = {"model": ["oscga", "itm"], "task": ["masc", "jmasa"], "strategy": "fine"}
    sweep = write_sweep(tmp_path, small, grid=grid, features=features, train={"epochs": 1})
    run_mabsa("sweep", sweep, "--out", tmp_path / "out", cwd=tmp_path)
    rows = read_csv(tmp_path / "out" / "results.csv")
    assert len(rows) == 2 and not any("DETR" in row["departures"] for row in rows)
    entries = [Entry(str(path)) for path in tmp_path.glob("out/features/*/rcnn-*/*")]
    assert len(entries) == 40 + 24
    for entry in entries:
        assert entry.read_array("regions").shape == (100, 1024) and entry.read_array("regions").any()
        assert entry.read_array("boxes")[:, 2].max() <= 256 and set(entry.read_text("names").split()) == {"cat"}
