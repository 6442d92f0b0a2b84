"""The products of 8-bit matrices, by whichever of torch's libraries suits the processor.

Both libraries sum in 32-bit integers, so they agree up to the rounding of the float32 result. Their
operators are private. The public `torch._int_mm`, which torchao calls, is 50 times slower on AVX2.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

# Both libraries take unsigned activations, so this is added to each and taken out of the sums.
ZERO_POINT = 128

# A product takes rows of floats between -127 and 127, and rounds them to whole numbers.
Product = Callable[[Tensor], Tensor]


def fbgemm_product(weights: Tensor, scales: Tensor) -> Product:
    """Return the product with these weights through FBGEMM, which is the faster without VNNI."""
    zero_points = torch.zeros(len(scales), dtype=torch.long)
    with warnings.catch_warnings(action="ignore"):  # torch deprecates its quantised tensors.
        quantised = torch._make_per_channel_quantized_tensor(weights, scales, zero_points, 0)
        packed = torch.ops.quantized.linear_prepack(quantised, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
    return lambda rows: multiply(rows, 1.0, ZERO_POINT, packed)


def onednn_product(weights: Tensor, scales: Tensor) -> Product:
    """Return the product with these weights through oneDNN, which uses VNNI and AMX."""
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    zero_points = torch.zeros(len(scales), dtype=torch.long)
    # Given the zero point, oneDNN would sum the weights anew in every call.
    offsets = -ZERO_POINT * scales * weights.sum(dim=1)

    def multiply(rows: Tensor) -> Tensor:
        unsigned = rows.round().add_(ZERO_POINT).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise(
            qx=unsigned,
            x_scale=1.0,
            x_zero_point=0,
            qw=packed,
            w_scale=scales,
            w_zero_point=zero_points,
            bias=offsets,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )

    return multiply


def fastest_product(weights: Tensor, scales: Tensor) -> Product:
    """Return the product with int8 weights, which have a row and a scale for each output."""
    make = onednn_product if has_vnni() else fbgemm_product
    return make(weights, scales)


def has_vnni() -> bool:
    """Say whether the processor has instructions for the dot products of 8-bit numbers."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_vnni") or capabilities.get("avx_vnni"))
