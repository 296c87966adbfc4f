"""What the photo benchmarks share: a network and photos on a device, and honest clocks."""

import resource
from pathlib import Path

import torch
from timm.data import resolve_model_data_config
from torchvision.transforms import Normalize

from captum_constrained.cli.pretrained import load_network
from captum_constrained.comparison.meter import idle_clock
from tests import shared

# LIME's fastest batch on two cores, and one that keeps a GPU busy.
LIME_BATCHES = {"cpu": 8, "cuda": 100}
VIT_CONFIG = {"mean": 0.5, "std": 0.5, "input_size": (3, 224, 224)}


def add_arguments(parser, photos):
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="local safetensors")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--photos", type=int, default=photos)
    parser.add_argument("--size", type=int, help="side in pixels (default: the model's own)")
    parser.add_argument("--lime-samples", type=int, default=1000)


class Transformer(torch.nn.Module):
    """A Hugging Face classifier that returns plain logits, which the peers need."""

    def __init__(self, name):
        from transformers import AutoModelForImageClassification

        super().__init__()
        self.network = AutoModelForImageClassification.from_pretrained(name)

    def forward(self, images):
        return self.network(images).logits


class Bench:
    """The network that the arguments name, taking pixels between 0 and 1."""

    def __init__(self, arguments):
        self.arguments, self.device = arguments, arguments.device
        self.dtype = getattr(torch, arguments.dtype)
        if arguments.model.startswith("google/vit"):
            network, config = Transformer(arguments.model), VIT_CONFIG
        else:
            network = load_network(arguments.model, arguments.weights)
            config = resolve_model_data_config(network)
        self.model = torch.nn.Sequential(Normalize(config["mean"], config["std"]), network)
        self.model.to(self.device, self.dtype, memory_format=torch.channels_last).eval()
        self.size = arguments.size or config["input_size"][-1]
        self.lime_samples, self.lime_batch = arguments.lime_samples, LIME_BATCHES[self.device.type]

    def __str__(self):
        arguments, on_gpu = self.arguments, self.device.type == "cuda"
        device = torch.cuda.get_device_name(self.device) if on_gpu else "CPU"
        return (
            f"{arguments.model}, {arguments.photos} photos of {self.size} pixels, "
            f"{arguments.dtype} on {device}"
        )

    def boxed_photos(self):
        """Photos, their classes and masks of their boxes."""
        parts = (part[: self.arguments.photos] for part in shared.boxed_photos(self.size))
        photos, classes, boxes = (part.to(self.device) for part in parts)
        return photos.to(self.dtype), classes, boxes

    def plain_photos(self):
        paths = sorted((shared.DATA / "images").glob("*.jpg"))[: self.arguments.photos]
        return shared.read_photos(paths, self.size).to(self.device, self.dtype)

    def timed(self, function, *arguments, **options):
        start = idle_clock(self.device)
        return function(*arguments, **options), idle_clock(self.device) - start

    def peak_megabytes(self):
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device) / 1e6
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


class Metered(torch.nn.Module):
    """Counts the rows that go through a model and back, and times those passes."""

    def __init__(self, model):
        super().__init__()
        self.model, self.seconds = model, 0.0
        self.calls = self.forwards = self.gradients = 0

    def forward(self, images):
        self.start(images)
        logits = self.model(images)
        self.seconds += idle_clock(images.device) - self.started
        self.calls += 1
        self.forwards += len(images)
        if images.requires_grad:
            logits.register_hook(self.start)
            images.register_hook(self.stop)
        return logits

    def start(self, values):
        self.started = idle_clock(values.device)

    def stop(self, gradient):
        self.seconds += idle_clock(gradient.device) - self.started
        self.gradients += len(gradient)
