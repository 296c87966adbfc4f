"""One photo under the paper's four settings. Saves a figure for each, in the current folder.

python tutorials/first_photo.py
"""

import timm
import torch
from skimage.data import chelsea
from torchvision.transforms import Normalize
from torchvision.transforms.functional import resize, to_tensor

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, DecreaseOnly, Pixels, Superpixels

network = timm.create_model("resnet18.a1_in1k", pretrained=True)
# With the normalisation inside the model, constraints speak of real pixels between 0 and 1.
normalise = Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
method = ConstrainedAttribution(torch.nn.Sequential(normalise, network))
photo = resize(to_tensor(chelsea()), [224, 224]).clamp(0, 1)[None]

settings = {
    "unconstrained": [],
    "pixels": [Pixels(0.01)],
    "superpixels": [Superpixels(10)],
    "deletions": [Superpixels(10), DecreaseOnly()],
}
for name, constraints in settings.items():
    found = method.explain(photo, at_most=0.05, constraints=[*constraints, Bounds(0, 1)])
    print(f"{name}: {found}")
    found.plot().savefig(f"cat_{name}.png")
