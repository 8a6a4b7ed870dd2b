"""PyTorch on the CPU."""

from __future__ import annotations

from typing import Any, Callable

NAME = "torch"
TITLE = "PyTorch"
PACKAGES = ["pytorch"]
THREAD_COUNT = {"setter": "torch.set_num_threads", "getter": "torch.get_num_threads"}
REMEDIES = [
    {"for": "threads", "code": "import torch\ntorch.set_num_threads({n})"},
    {"for": "denormals", "code": "import torch\ntorch.set_flush_denormal(True)"},
    # With this, is_available() leaves CUDA alone.
    {"for": "cuda-fork", "env": {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}},
]
ADVICE = {
    "deferred-work": "On a GPU, call torch.cuda.synchronize() before you read the clock.",
    "warm-up on a GPU": "With cuDNN, torch.backends.cudnn.benchmark = False "
    "gives a quicker first call for each shape, and slower later ones.",
    "small-calls": "Work on whole tensors, or use a fused operation such as torchvision.ops.nms.",
}
EXAMPLES = {
    "matmul": """tensor = torch.full((384, 384), 0.01)
torch.mm(tensor, tensor).exp_()""",
    "query": "torch.get_num_threads()",
}


def work_matmul(context: Any) -> Callable[[], Any]:
    """torch.mm and exp"""
    import torch

    size = int(384 * context.scale ** (1 / 3))
    matrix = torch.linspace(0, 0.05, size * size).reshape(size, size)
    result = torch.empty_like(matrix)
    return lambda: torch.mm(matrix, matrix, out=result).exp_()


def query(context: Any) -> int:
    """torch.get_num_threads()"""
    import torch

    return torch.get_num_threads()
