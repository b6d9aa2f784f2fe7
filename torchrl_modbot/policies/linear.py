"""A linear layer that runs a trained policy's large batches on oneDNN."""

import torch
from torch import Tensor, nn

_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_MIN_ROWS = 512


class Linear(nn.Linear):
    """torch gives float32 products to MKL, which on AMD's AVX-512 has half of oneDNN's speed."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or not self._suits_onednn(input):
            return super().forward(input)
        # The same product as a convolution of rows x 1 pixels. With 1 x 1 weights the dilation
        # changes no number, but without it torch would use oneDNN only on several threads.
        image = input[None, :, None].permute(0, 3, 1, 2)
        output = nn.functional.conv2d(image, self.weight[..., None, None], self.bias, dilation=2)
        return output[0, :, :, 0].T.contiguous()

    def _suits_onednn(self, input: Tensor) -> bool:
        is_large = input.ndim == 2 and len(input) >= _MIN_ROWS
        is_plain = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        return (
            _HAS_AVX512 and input.is_cpu and is_large and is_plain and not self.weight.requires_grad
        )
