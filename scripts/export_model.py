#!/usr/bin/env python3
"""Turns a Hugging Face image model into a folder that `detect` or `infer` can use.

    pip install torch torchvision transformers timm onnx onnxruntime
    python export_model.py facebook/detr-resnet-50 models/detr

The folder gets model.onnx, config.json and preprocessor_config.json, once the exported model has
given PyTorch's outputs on a batch of another size than the one that it was traced with.
"""

import argparse
import json
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from PIL import Image

OPSET = 17
TOLERANCE = 2e-3  # of an output's largest magnitude
PILLOW_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3}

Tensors = dict[str, Any]


def load(name: str) -> tuple[Any, list[str]]:
    """The model, and the outputs that are worth exporting, of which it may lack some."""
    config = transformers.AutoConfig.from_pretrained(name)
    architecture = (config.architectures or [""])[0]
    is_timm_classifier = config.model_type == "timm_wrapper" and config.num_labels > 0
    loader: Any = transformers.AutoModel
    outputs = ["image_embeds", "pooler_output", "last_hidden_state"]
    if architecture.endswith("ForObjectDetection"):
        loader, outputs = transformers.AutoModelForObjectDetection, ["logits", "pred_boxes"]
    elif architecture.endswith("ForImageClassification") or is_timm_classifier:
        loader, outputs = transformers.AutoModelForImageClassification, ["logits"]
    elif architecture == "CLIPModel":
        loader = transformers.CLIPVisionModelWithProjection
    model = loader.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    return model.eval(), outputs


def describe_preprocessing(processor: Any) -> dict[str, Any]:
    """As preprocessor_config.json has it; timm's models keep theirs in another form."""
    timm = getattr(processor, "data_config", None)
    if timm is None:
        return dict(json.loads(processor.to_json_string()))
    _, height, width = timm["input_size"]
    return {
        "do_resize": True,
        "size": {"shortest_edge": int(min(height, width) / timm["crop_pct"])},
        "resample": PILLOW_FILTERS[timm["interpolation"]],
        "do_center_crop": True,
        "crop_size": {"height": height, "width": width},
        "crop_rounds_to_even": True,  # as torchvision, unlike transformers
        "do_rescale": True,
        "rescale_factor": 1 / 255,
        "do_normalize": True,
        "image_mean": list(timm["mean"]),
        "image_std": list(timm["std"]),
    }


def make_batch(processor: Any, sizes: list[tuple[int, int]]) -> Tensors:
    random = np.random.default_rng(len(sizes))
    pictures = [
        Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize(size) for size in sizes
    ]
    batch = processor(images=pictures, return_tensors="pt")
    return {name: batch[name] for name in ("pixel_values", "pixel_mask") if name in batch}


class Exported(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Takes and gives plain tensors, in a fixed order."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


def single_precision_cosine(graph: Any, angle: Any) -> Any:
    """ONNX Runtime has none for float64, in which RT-DETR computes its position embedding."""
    cosine = graph.op("Cos", graph.op("Cast", angle, to_i=onnx.TensorProto.FLOAT))
    is_double = angle.type().scalarType() == "Double"
    return graph.op("Cast", cosine, to_i=onnx.TensorProto.DOUBLE) if is_double else cosine


def trace(model: Exported, batch: Tensors, *, any_size: bool, path: Path) -> None:
    axes = {name: {0: "batch"} for name in model.inputs + model.outputs}
    for name, tensor in batch.items() if any_size else ():
        axes[name] |= {tensor.ndim - 2: "height", tensor.ndim - 1: "width"}
    torch.onnx.register_custom_op_symbolic("aten::cos", single_precision_cosine, OPSET)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # `check` finds what the tracer warns of
        torch.onnx.export(
            model,
            tuple(batch.values()),
            str(path),
            input_names=model.inputs,
            output_names=model.outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )


def declare_shapes(expected: Tensors, *, any_size: bool, path: Path) -> None:
    """The tracer leaves many lengths unsaid, and Harrow would need a pass to learn them."""
    exported = onnx.load(path, load_external_data=False)
    for output in exported.graph.output:
        shape = expected[output.name].shape
        if not any_size or len(shape) == 2 or "pred_boxes" in expected:
            for axis, length in list(enumerate(shape))[1:]:
                output.type.tensor_type.shape.dim[axis].dim_value = length
    path.write_bytes(exported.SerializeToString())


def check(expected: Tensors, batch: Tensors, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {port.name: batch[port.name].numpy() for port in session.get_inputs()}
    for port, ours in zip(session.get_outputs(), session.run(None, feed), strict=True):
        name, theirs = port.name, expected[port.name].numpy()
        if "pred_boxes" in expected:  # queries of near-equal rank may trade places
            ours, theirs = np.sort(ours, axis=1), np.sort(theirs, axis=1)
        error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
        print(f"{name}: differs from PyTorch by {error:.1e} of its largest value")
        if not error <= TOLERANCE:
            raise SystemExit("this model does not survive tracing; try `optimum-cli export onnx`")


def export(name: str, folder: Path) -> None:
    model, wanted = load(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    # Pictures of two shapes make padding, so that the trace keeps the use of the mask.
    traced = make_batch(processor, [(640, 320), (640, 360)])
    other = make_batch(processor, [(200, 640)])
    any_size = traced["pixel_values"].shape[1:] != other["pixel_values"].shape[1:]
    expected = model(**other)
    exported = Exported(model, list(traced), [name for name in wanted if name in expected]).eval()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        made = Path(temporary)
        trace(exported, traced, any_size=any_size, path=made / "model.onnx")
        declare_shapes(expected, any_size=any_size, path=made / "model.onnx")
        check(expected, other, made / "model.onnx")
        model.config.to_json_file(made / "config.json", use_diff=False)
        preprocessing = json.dumps(describe_preprocessing(processor), indent=2)
        (made / "preprocessor_config.json").write_text(preprocessing + "\n")
        is_own_folder = Path(name).resolve() == folder.resolve()
        for file in made.iterdir():
            if not (is_own_folder and file.suffix == ".json" and (folder / file.name).exists()):
                shutil.move(file, folder / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a name on the Hugging Face hub, or a downloaded folder")
    parser.add_argument("folder", type=Path, help="where to write; it may be the model's own")
    arguments = parser.parse_args()
    with torch.no_grad():
        export(arguments.model, arguments.folder)
    print(f"wrote {arguments.folder}")


if __name__ == "__main__":
    main()
