"""The demo: find a formula for measured data. It is an ordinary task, which `prepare` writes out."""

from unrut.demo.folder import prepare
from unrut.demo.picture import Curve, draw

__all__ = ["Curve", "draw", "prepare"]
