"""ICC profiles for tests, made from their numbers."""

import io
import itertools
import struct
from typing import Any

import numpy as np
from PIL import Image, ImageCms

Numbers = Any  # a list or an array

D50 = np.array([0.9642, 1, 0.8249])
# The columns are red, green and blue in XYZ.
SRGB = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])
ADOBE = np.array([[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]])
P3 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])
PROPHOTO = np.array([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0, 0, 0.8249]])


def fixed(values: Numbers) -> bytes:
    return bytes(np.round(np.ravel(values) * 65536).astype(">i4").tobytes())


def shorts(values: Numbers) -> bytes:
    return bytes(np.round(np.clip(values, 0, 1) * 65535).astype(">u2").tobytes())


def tag(kind: bytes, body: bytes) -> bytes:
    return kind + bytes(4) + body + bytes(-len(body) % 4)


def gamma(power: float) -> bytes:
    return tag(b"curv", struct.pack(">IH", 1, round(power * 256)))


def points(values: Numbers) -> bytes:
    return tag(b"curv", struct.pack(">I", len(values)) + shorts(values))


def profile(space: bytes, tags: dict[str, bytes], connection: bytes = b"XYZ ", version: int = 2) -> bytes:
    table, body = struct.pack(">I", len(tags)), b""
    start = 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name.encode() + struct.pack(">II", start + len(body), len(data))
        body += data
    kind = b"prtr" if space == b"CMYK" else b"mntr"
    header = struct.pack(">I4xB3x", start + len(body), version) + kind + space + connection
    return header + bytes(12) + b"acsp" + bytes(28) + fixed(D50) + bytes(48) + table + body


def matrix(primaries: Numbers, *curves: bytes) -> dict[str, bytes]:
    columns = {c + "XYZ": tag(b"XYZ ", fixed(primaries[:, i])) for i, c in enumerate("rgb")}
    return columns | {c + "TRC": curves[i % len(curves)] for i, c in enumerate("rgb")}


def grid(channels: int, side: int) -> Numbers:
    return np.array(list(itertools.product(np.linspace(0, 1, side), repeat=channels)))


def lab(xyz: Numbers) -> Numbers:
    """Returns L, a and b from 0 to 1."""
    ratio = xyz / D50
    x, y, z = np.where(ratio > 0.008856, np.cbrt(ratio), 7.787 * ratio + 16 / 116).T
    return np.stack([1.16 * y - 0.16, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255], 1)


def printed(inks: Numbers) -> Numbers:
    absorbed = np.array([[0.98, 0.55, 0.15], [0.2, 0.96, 0.7], [0.01, 0.1, 0.95], [0.97] * 3])
    left = np.prod(1 - inks[:, :, None] ** 0.9 * absorbed, axis=1)
    return lab((0.005 + 0.995 * left) @ SRGB.T)


def table16(channels: int, side: int, colors: Numbers) -> dict[str, bytes]:
    head = bytes([channels, 3, side, 0]) + fixed(np.eye(3)) + struct.pack(">HH", 2, 2)
    values = shorts([0, 1] * channels) + shorts(colors * 65280 / 65535) + shorts([0, 1] * 3)
    return {"A2B0": tag(b"mft2", head + values)}


def table4(side: int, colors: Numbers, value_bytes: int = 2) -> dict[str, bytes]:
    curves = points([]) * 3
    offsets = struct.pack(">5I", 32, 0, 0, 32 + len(curves), 32)
    values = bytes([side] * 3) + bytes(13) + bytes([value_bytes, 0, 0, 0]) + shorts(colors)
    return {"A2B0": tag(b"mAB ", bytes([3, 3, 0, 0]) + offsets + curves + values)}


def srgb_points(count: int) -> bytes:
    x = np.linspace(0, 1, count)
    return points(np.where(x < 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4))


def by_littlecms(picture: Image.Image, data: bytes) -> Image.Image | None:
    exact = ImageCms.Flags.NOOPTIMIZE
    return ImageCms.profileToProfile(picture, io.BytesIO(data), srgb, outputMode="RGB", flags=exact)


srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
srgb_numbers = [2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045]
srgb_curve = tag(b"para", struct.pack(">H2x", 3) + fixed(srgb_numbers))
ramp = np.linspace(0, 1, 1024)
prophoto = matrix(PROPHOTO, gamma(1.8))
monitor = [points(0.003 + 0.997 * ramp**power) for power in (1.9, 2.0, 2.1)]
camera = lab(grid(3, 17) ** 2.0 @ ADOBE.T)
camera4 = lab((0.00347 + 0.99653 * grid(3, 17) ** 2.0) @ ADOBE.T)  # version 4 fixes black

profiles = {
    "adobe": profile(b"RGB ", matrix(ADOBE, gamma(2.2))),
    "p3": profile(b"RGB ", matrix(P3, srgb_curve), version=4),
    "prophoto": profile(b"RGB ", prophoto),
    "monitor": profile(b"RGB ", matrix((SRGB + P3) / 2, *monitor)),
    "linear": profile(b"RGB ", matrix(SRGB, points([]))),
    "gray": profile(b"GRAY", {"kTRC": points(ramp**1.7)}),
    "table-rgb": profile(b"RGB ", table16(3, 17, camera), b"Lab "),
    "table-v4": profile(b"RGB ", table4(17, camera4), b"Lab ", version=4),
    "table-cmyk": profile(b"CMYK", table16(4, 9, printed(grid(4, 9))), b"Lab "),
}
small_inks = profile(b"CMYK", table16(4, 2, printed(grid(4, 2))), b"Lab ")
like_srgb = {
    "littlecms": srgb.tobytes(),
    "long": profile(b"RGB ", matrix(SRGB, srgb_points(1024))),
    "short": profile(b"RGB ", matrix(SRGB, srgb_points(26))),
}
adobe = profiles["adobe"]
broken = {
    "cut": adobe[:-20],
    "text": b"no profile",
    "many-tags": adobe[:128] + b"\xff" * 4 + adobe[132:],
    "long-tag": adobe[:140] + b"\xf0\0\0\0" + adobe[144:],
    "long-curve": profile(b"RGB ", matrix(ADOBE, tag(b"curv", b"\xff" * 8))),
    "falling-curve": profile(b"RGB ", matrix(ADOBE, points(np.linspace(0.1, 0, 60000)))),
    "empty-values": profile(b"RGB ", table4(255, np.zeros(0), 0), b"Lab ", version=4),
    "all-black": profile(b"RGB ", matrix(ADOBE * 0, gamma(2.2))),
}
