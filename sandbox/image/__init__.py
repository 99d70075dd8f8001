"""Builds the image that code runs in."""

from sandbox.image.build import build_image, image_is_current
from sandbox.image.tools import ImageBuildFailed

__all__ = ["ImageBuildFailed", "build_image", "image_is_current"]
