"""Makes detectors of real architectures with seeded weights, for bench/detect.py.

They find nothing real, but are exported and post-processed just as trained ones are. Needs torch,
transformers, onnx, onnxruntime and ultralytics, and downloads nothing.
"""

import argparse
import os
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from common import ROOT

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}


def read_photos(folder: Path) -> Any:
    photos = [Image.open(path).convert("RGB") for path in sorted(folder.rglob("*.jpg"))[:4]]
    pixels = np.stack([np.asarray(photo.resize((320, 320))) for photo in photos])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255


def calibrate(model: Any, photos: Any) -> None:
    """Takes the batch norms' statistics from photos; without that, every output is alike."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.fill_(0.5)  # which keeps rounding from growing layer by layer
            layer.train()
    model(photos)
    model.eval()


def make_yolo(architecture: str, path: Path, photos: Any, **settings: object) -> None:
    import ultralytics

    torch.manual_seed(0)
    yolo = ultralytics.YOLO(f"{architecture}.yaml")
    head = yolo.model.model[-1]
    for branch in [*head.cv3, *getattr(head, "one2one_cv3", [])]:
        branch[-1].weight.normal_(0, 0.4)
        branch[-1].bias.fill_(-6)
    calibrate(yolo.model, photos)
    yolo.model.pt_path = str(path)
    yolo.export(format="onnx", simplify=False, **settings)


def make_ultralytics_rtdetr(path: Path, photos: Any) -> None:
    import ultralytics

    torch.manual_seed(0)
    detector = ultralytics.RTDETR("rtdetr-l.yaml")
    detector.model.model[-1].dec_score_head[-1].weight.normal_(0, 0.08)
    calibrate(detector.model, photos)
    detector.model.pt_path = str(path)
    detector.export(format="onnx", simplify=False, imgsz=320)


def make_rtdetr(folder: Path, photos: Any) -> None:
    """RT-DETR with ResNet-18: as transformers exports it, and with the authors' ports."""
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        depths=[2, 2, 2, 2],
        hidden_sizes=[64, 128, 256, 512],
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        freeze_backbone_batch_norms=False,
        num_labels=80,
    )
    model = transformers.RTDetrForObjectDetection(config)
    model.model.decoder.class_embed[-1].weight.normal_(0, 0.08)
    calibrate(model, photos)
    logits = model(photos[:1]).logits.flatten()
    model.model.decoder.class_embed[-1].bias -= logits.topk(40).values[-1]
    model.save_pretrained(folder / "rtdetr")
    transformers.RTDetrImageProcessor().save_pretrained(folder / "rtdetr")
    script = runpy.run_path(str(ROOT / "scripts/export_model.py"))
    script["export"](str(folder / "rtdetr"), folder / "rtdetr")

    class WithPostprocessing(torch.nn.Module):  # type: ignore[misc,unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, images: Any, sizes: Any) -> tuple[Any, Any, Any]:
            outputs = self.model(images)
            centres, extents = outputs.pred_boxes.split(2, -1)
            corners = torch.cat([centres - extents / 2, centres + extents / 2], -1)
            scores, pairs = outputs.logits.sigmoid().flatten(1).topk(config.num_queries)
            boxes = corners.gather(1, (pairs // config.num_labels)[..., None].repeat(1, 1, 4))
            return pairs % config.num_labels, boxes * sizes.repeat(1, 2)[:, None], scores

    torch.onnx.export(
        WithPostprocessing().eval(),
        (torch.rand(1, 3, 640, 640), torch.tensor([[640, 640]])),
        str(folder / "rtdetr/authors.onnx"),
        input_names=["images", "orig_target_sizes"],
        output_names=["labels", "boxes", "scores"],
        dynamic_axes={"images": {0: "N"}, "orig_target_sizes": {0: "N"}},
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them")
    parser.add_argument("--images", type=Path, default=ROOT.parent / "shared/data/vision/coco")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    photos = read_photos(arguments.images)
    with torch.no_grad():
        make_yolo("yolo11n", folder / "yolo11n.pt", photos)
        make_yolo("yolov8n", folder / "yolov8n-dynamic.pt", photos, dynamic=True)
        make_yolo("yolov10n", folder / "yolov10n-batch5.pt", photos, batch=5, nms=False)
        make_yolo("yolo11n-pose", folder / "yolo11n-pose.pt", photos, imgsz=(320, 416))
        make_yolo("yolo11n", folder / "yolo11n-nms.pt", photos, imgsz=320, nms=True)
        make_ultralytics_rtdetr(folder / "rtdetr-l.pt", photos)
        make_rtdetr(folder, photos)


if __name__ == "__main__":
    main()
