"""Realistic faults, each as one edit to a kernel or its launcher."""

from dataclasses import dataclass

_OPERATORS = {"pad": "Pad", "sample": "GridSample", "xor": "BitwiseXor"}


@dataclass(frozen=True)
class Mutant:
    """`old` stands once in `file`, within gpu_impl. `needs` says why a reproducer must have more
    than 16 input elements, where it must."""

    name: str
    file: str
    old: str
    new: str
    needs: str = ""
    needs_a_past: bool = False

    @property
    def op(self) -> str:
        return _OPERATORS[self.name.partition("-")[0]]


def _before(name: str, file: str, anchor: str, added: str, needs: str = "") -> Mutant:
    return Mutant(name, file, anchor, f"{added}\n{anchor}", needs)


_PAD_CU, _PAD_PY = "ops/pad.cu", "ops/pad.py"
_SAMPLE_CU, _SAMPLE_PY = "ops/grid_sample.cu", "ops/grid_sample.py"
_XOR_CU, _XOR_PY = "include/elementwise.cuh", "elementwise.py"
_AFTER_CROP = "    begin, end = span(x.axes())"
_PERIOD = "max(2 * (length - sampling.align_corners), 1)"
_REFLECT = "  const Index repeated = 1 - sampling.align_corners;"

_PAD = (
    Mutant("pad-wrap-runs-as-edge", _PAD_CU, "mode == EDGE ? nearest", "mode != REFLECT ? nearest"),
    _before(
        "pad-wrap-writes-nothing", _PAD_CU, "    Index first_row =", "if (p.mode == WRAP) return;"
    ),
    Mutant(
        "pad-wrap-forgets-the-crop",
        _PAD_CU,
        "offset = p.origin;",
        "offset = p.mode == WRAP ? 0 : p.origin;",
    ),
    _before(
        "pad-wrap-before-the-crop",
        _PAD_PY,
        _AFTER_CROP,
        "    if mode == 'wrap' and any(min(m) < 0 < max(m) for m in margins):\n"
        "        whole = zip(axes, x.shape, margins)\n"
        "        origin, axes = 0, [a._replace(before=m[0], kept=n) for a, n, m in whole]",
    ),
    _before(
        "pad-4d-fast-path-ignores-a-crop",
        _PAD_PY,
        _AFTER_CROP,
        "    if len(margins) == 4 and margins[:2] == [(0, 0)] * 2:\n        origin = 0",
    ),
    Mutant(
        "pad-wrap-one-period-only",
        _PAD_PY,
        "-axis.before % period,",
        "max(period - axis.before, 0) if mode == 'wrap' else -axis.before % period,",
    ),
    Mutant(
        "pad-reflect-repeats-the-edge", _PAD_CU, "period.value - step;", "period.value - step + 1;"
    ),
    Mutant(
        "pad-edge-merges-a-padded-axis",
        _PAD_PY,
        'mode in ("constant", "wrap")',
        'mode in ("constant", "wrap", "edge")',
    ),
    Mutant(
        "pad-constant-loses-its-upper-lane",
        _PAD_PY,
        "constant * lanes +",
        "(constant[:4] + bytes(4) if width == 8 else constant) * lanes +",
    ),
    Mutant(
        "pad-negative-zero-constant-is-zero",
        _PAD_PY,
        "None if constant is None else constant.tobytes()",
        "None if constant is None or (constant.dtype.kind == 'f' and not constant.any())"
        " else constant.tobytes()",
    ),
    Mutant(
        "pad-axes-taken-as-sorted",
        _PAD_PY,
        "enumerate(axes)}",
        "enumerate(sorted(axes, key=lambda axis: axis % rank))}",
    ),
    Mutant("pad-no-opset-24-25", _PAD_PY, "OPSETS = range(11, 26)", "OPSETS = range(11, 24)"),
    Mutant(
        "pad-rank-7-walks-six-axes",
        _PAD_CU,
        "for (int a = 1; a < p.rank; ++a)",
        "for (int a = 1; a < smaller<Index>(p.rank, 6); ++a)",
        needs="seven axes that do not merge",
    ),
    Mutant(
        "pad-16-bit-column",
        _PAD_CU,
        "const Index step = column - p.body.begin;",
        "const Index step = u16(column - p.body.begin);",
        needs="a row longer than 65,536",
    ),
    Mutant(
        "pad-unwritten-last-block",
        _PAD_PY,
        "tiling.blocks",
        "tiling.blocks - (size > tiling.tile_size and size % tiling.tile_size > 0)",
        needs="more than one block of output",
    ),
    Mutant(
        "pad-shift-of-2-byte-chunks",
        "include/chunks.cuh",
        "sizeof(T) < 4 ? funnel_right",
        "sizeof(T) < 2 ? funnel_right",
        needs="a row of 128 bytes",
    ),
)

_SAMPLE = (
    _before(
        "sample-reflection-divides-by-zero",
        _SAMPLE_CU,
        _REFLECT,
        "tap %= 2 * (axis.length - sampling.align_corners);",
    ),
    *(
        Mutant(
            f"sample-reflection-on-one-pixel-{rank + 2}d",
            _SAMPLE_PY,
            _PERIOD,
            f"max(2 * (length - sampling.align_corners), 3 if len(axes) == {rank} else 1)",
        )
        for rank in (2, 3)
    ),
    Mutant(
        "sample-ties-away-from-zero", _SAMPLE_CU, "NEAREST ? rint(p)", "NEAREST ? Work(round(p))"
    ),
    Mutant(
        "sample-truncates-a-negative-position",
        _SAMPLE_CU,
        ": floor(p);",
        ": p > -1 ? Work(trunc(p)) : floor(p);",
    ),
    Mutant(
        "sample-cubic-coefficient",
        _SAMPLE_CU,
        "weights[0] = (Work(-0.75)",
        "weights[0] = (Work(-0.5)",
    ),
    Mutant(
        "sample-far-point-takes-the-left-edge",
        _SAMPLE_CU,
        "whole < 0 ? -FAR<Index> : FAR<Index>;",
        "-FAR<Index>;",
    ),
    Mutant(
        "sample-float64-grid-in-float32",
        _SAMPLE_PY,
        "in (_scalar_type(x.dtype), grid.dtype)",
        "in (_scalar_type(x.dtype),)",
    ),
    Mutant(
        "sample-every-image-uses-the-first-grid",
        _SAMPLE_CU,
        "(grid) + tile.image * p.grid_image_stride);",
        "(grid));",
    ),
    Mutant(
        "sample-channel-tail-unwritten",
        _SAMPLE_PY,
        "ceil_div(channel.length, tuning.group)",
        "max(channel.length // tuning.group, 1)",
        needs="more channels than one group",
    ),
    Mutant(
        "sample-8-bit-channel-index",
        _SAMPLE_CU,
        "const i32 first_channel = p.groups.pop(image) * GROUP;",
        "const i32 first_channel = u8(p.groups.pop(image) * GROUP);",
        needs="more than 256 channels",
    ),
    Mutant(
        "sample-fast-path-reads-past-the-row",
        _SAMPLE_CU,
        "length - (MODE - 1), 0));",
        "length - (MODE - 1) + (a == 0 && MODE > 1), 0));",
    ),
    Mutant(
        "sample-16-bit-tap",
        _SAMPLE_CU,
        "if (within(tap, axis.length)) return tap;",
        "if (within(tap, axis.length)) return u16(tap);",
        needs="an image axis longer than 65,536",
    ),
    Mutant(
        "sample-bfloat16-truncates",
        "include/numbers.cuh",
        "u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16)",
        "u16(bits >> 16)",
    ),
    Mutant(
        "sample-5d-nearest-border-runs-as-zeros",
        _SAMPLE_PY,
        "PADDINGS.index(padding_mode),",
        "PADDINGS.index(padding_mode)"
        " * ((len(shape), mode, padding_mode) != (5, 'nearest', 'border')),",
    ),
)

_XOR = (
    Mutant(
        "xor-loses-upper-lanes",
        _XOR_CU,
        "window.low.word[1] = u32(value >> 32);",
        "window.low.word[1] = 0;",
    ),
    Mutant(
        "xor-tail-in-32-bits", "ops/bitwise_xor.cu", "return T(a ^ b);", "return T(i32(a ^ b));"
    ),
    _before(
        "xor-broadcast-wrong-in-one-order",
        _XOR_PY,
        "    bits = params.index_bits(",
        "    if 0 < len(a.shape) < len(b.shape):\n"
        "        operands[0] = [Axis(size, 0), Axis(1, 0)]",
    ),
    _before(
        "xor-unwritten-tail",
        _XOR_CU,
        "    TOOK(partial_chunk);",
        "if (tile.start + first > 0) return;",
        needs="more than one chunk of output",
    ),
    _before(
        "xor-writes-past-the-end",
        _XOR_CU,
        "    TOOK(partial_chunk);",
        "if (tile.size % 2) store(tile.out + tile.size, T(0));",
    ),
    Mutant(
        "xor-four-axes-at-most",
        _XOR_PY,
        "step, len(records)]",
        "step, min(len(records), 3)]",
        needs="five axes that do not merge",
    ),
    Mutant(
        "xor-vector-path-ignores-alignment",
        _XOR_CU,
        "tile.a.is_aligned() &&",
        "",
        needs="a whole tile of output",
    ),
    Mutant(
        "xor-16-bit-element-index",
        _XOR_CU,
        "Index(element * as_unsigned(step)",
        "Index(u16(element) * as_unsigned(step)",
        needs="more than 65,536 elements",
    ),
    Mutant("xor-no-opset-24-25", "ops/bitwise_xor.py", "range(18, 26)", "range(18, 24)"),
    Mutant(
        "xor-empty-broadcast-takes-the-larger",
        _XOR_PY,
        "right if left == 1 else left for",
        "right if left == 1 and right else left for",
    ),
    Mutant(
        "xor-div-rounds-down",
        "ops/div.cu",
        "return T(a / b);",
        "return T(a / b - (a % b != 0 && (a < 0) != (b < 0)));",
    ),
)


def _cached_by(name: str, file: str, key: str) -> Mutant:
    """The launcher's cache of plans, with an incomplete `key` of the arguments `a`."""
    cache = f"@(lambda plan, seen={{}}: lambda *a: seen.setdefault({key}, plan(*a)))"
    return Mutant(name, file, "@lru_cache(maxsize=1024)", cache, needs_a_past=True)


_STALE = (
    _cached_by("pad-cache-ignores-the-mode", _PAD_PY, "a[:2] + a[3:]"),
    _cached_by("pad-cache-ignores-the-constant", _PAD_PY, "a[:3] + a[4:]"),
    _cached_by("pad-cache-keeps-the-first-pads", _PAD_PY, "(a[0], len(a[1]), *a[2:])"),
    _cached_by("pad-cache-keeps-the-first-shape", _PAD_PY, "(a[0].dtype, len(a[0].shape), *a[1:])"),
    _cached_by("sample-cache-ignores-align-corners", _SAMPLE_PY, "a[:4] + a[5:]"),
    _cached_by("sample-cache-ignores-the-grids-shape", _SAMPLE_PY, "(a[0], a[1].dtype, *a[2:])"),
    _cached_by(
        "xor-cache-ignores-the-type", _XOR_PY, "(a[0].name, a[1].shape, a[2].shape, *a[3:])"
    ),
)

MUTANTS = (*_PAD, *_SAMPLE, *_XOR, *_STALE)
