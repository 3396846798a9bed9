"""Targets whose results depend on what ran before, or that harm their inputs."""

import time

import independent
import numpy as np


class _Loaded:
    """The shape of an onnx.backend class."""

    def __init__(self, model):
        self.model, self.first = model, None

    @classmethod
    def prepare(cls, model, device):
        return cls(model)

    def run(self, inputs):
        feeds = dict(zip((each.name for each in self.model.graph.input), inputs, strict=True))
        return self.rerun(feeds)


class KeepsFirstShape(_Loaded):
    def rerun(self, feeds):
        (output,) = independent.run(self.model, feeds)
        self.first = self.first or output.shape
        return [np.resize(output, self.first)]


class KeepsFirstPads(_Loaded):
    def rerun(self, feeds):
        self.first = self.first or {n: x for n, x in feeds.items() if n in ("pads", "p")}
        return independent.run(self.model, feeds | self.first)


class RepeatsFirstOutput(_Loaded):
    def rerun(self, feeds):
        self.first = self.first or independent.run(self.model, feeds)
        return self.first


class HangsOnAnotherShape(_Loaded):
    def rerun(self, feeds):
        (output,) = independent.run(self.model, feeds)
        self.first = self.first or output.shape
        if output.shape != self.first:
            time.sleep(3600)
        return [output]


class Mended(_Loaded):
    def rerun(self, feeds):
        return independent.run(self.model, feeds)


_programs = {}


def _cached_pad(data, pads, constant=None, axes=None, mode="constant"):
    """Its program cache leaves the mode out of the key."""
    key = (data.shape, pads.tobytes(), None if axes is None else axes.tobytes())
    independent.pad(data, pads, constant, axes, mode)
    return independent.pad(data, pads, constant, axes, _programs.setdefault(key, mode))


def cache_ignores_mode(model, feeds):
    return independent.run(model, feeds, Pad=_cached_pad)


def overwrites_input(model, feeds):
    outputs = [each.copy() for each in independent.run(model, feeds)]
    next(iter(feeds.values()))[...] = 0
    return outputs


def wrong_below_25(model, feeds):
    """At opset 25 it has no kernel, so only the probe of a lower opset meets its fault."""
    if model.opset_import[0].version == 25:
        raise NotImplementedError
    return [~each for each in independent.run(model, feeds)]
