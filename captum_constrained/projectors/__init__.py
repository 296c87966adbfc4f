"""Constraints on the change, each stated as a projection onto the points that it allows."""

from .ball import Ball
from .base import Intersection, Projector
from .box import Bounds, DecreaseOnly, IncreaseOnly
from .check import check_projector
from .derived import Derived
from .domain import Categories, Fill, Integer, OneHot
from .hiding import Hide, Keep
from .implies import Implies
from .mask import Frozen, MaxChanged, Pixels, Removal, Superpixels
from .moves import Ordered, Steps
from .plausible import Plausible
from .policy import load_rules
from .qp import Convex, Linear
from .registry import get_projector, list_projectors, register_projector

__all__ = [
    "Ball",
    "Bounds",
    "Categories",
    "Convex",
    "DecreaseOnly",
    "Derived",
    "Fill",
    "Frozen",
    "Hide",
    "Implies",
    "IncreaseOnly",
    "Integer",
    "Intersection",
    "Keep",
    "Linear",
    "MaxChanged",
    "OneHot",
    "Ordered",
    "Pixels",
    "Plausible",
    "Projector",
    "Removal",
    "Steps",
    "Superpixels",
    "check_projector",
    "get_projector",
    "list_projectors",
    "load_rules",
    "register_projector",
]
