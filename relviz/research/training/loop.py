"""The one training loop."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from relviz.errors import RelvizError
from relviz.io.files import replacing
from relviz.research.training.recipe import Schedule

_WARM_UP = 0.05


def fit(
    model: nn.Module,
    size: int,
    loss: Callable[[Tensor], Tensor],
    schedule: Schedule,
    state: Path | None = None,
    settings: str = "",
) -> None:
    """Train `model` in place on `size` samples, where `loss` takes a batch of their indices.

    Progress is saved in the file `state` after each epoch. A run with the same `settings` goes on from it, to the same
    weights as a run that was never stopped, provided that `loss` draws only on torch's global generator.
    """
    if not size:
        raise RelvizError("The training data holds no labelled pair of objects.")
    weights: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    means = [weight.detach().clone() for weight in weights]
    batches = math.ceil(size / schedule.batch_size)
    steps = schedule.epochs * batches
    run = hashlib.sha256(f"{settings} {schedule!r} {size}".encode()).hexdigest()
    done = _restore(state, run, model, optimiser, means) if state and state.exists() else 0

    model.train()
    with tqdm(total=steps, initial=done * batches, desc="Training", unit="step", disable=None) as bar:
        for epoch in range(done, schedule.epochs):
            torch.manual_seed(schedule.seed * 100_003 + epoch)
            for step, batch in enumerate(torch.randperm(size).split(schedule.batch_size), epoch * batches):
                for group in optimiser.param_groups:
                    group["lr"] = schedule.learning_rate * _rate(schedule, epoch, (step + 1) / (steps + 1))
                optimiser.zero_grad()
                value = loss(batch)
                value.backward()
                torch.nn.utils.clip_grad_norm_(weights, 5.0)
                optimiser.step()
                with torch.no_grad():
                    torch._foreach_lerp_(means, weights, 1 / min(step + 1, max(1.0, schedule.average * steps)))
                bar.update()
            bar.set_postfix(loss=f"{value.item():.3f}")
            if state:
                _store(state, run, epoch + 1, model, optimiser, means)
    with torch.no_grad():
        torch._foreach_copy_(weights, means)
    model.eval()


def _rate(schedule: Schedule, epoch: int, progress: float) -> float:
    if schedule.milestones:
        return 0.1 ** sum(epoch >= milestone for milestone in schedule.milestones)
    return min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


def _store(
    path: Path, run: str, epochs: int, model: nn.Module, optimiser: torch.optim.Optimizer, means: list[Tensor]
) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    tensors |= {f"mean/{index}": mean for index, mean in enumerate(means)}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    with replacing(path) as scratch:
        on_cpu = {name: value.cpu().contiguous() for name, value in tensors.items()}
        save_file(on_cpu, scratch, {"run": run, "epochs": str(epochs)})


def _restore(path: Path, run: str, model: nn.Module, optimiser: torch.optim.Optimizer, means: list[Tensor]) -> int:
    """Load a saved state, and return the number of epochs that it had done."""
    with safe_open(path, "pt") as saved:
        about = saved.metadata()
    if about["run"] != run:
        raise RelvizError(f"{path} is from a run with other settings or data: delete it, or train into another folder.")
    tensors = load_file(path)
    model.load_state_dict({name: tensors[f"model/{name}"] for name in model.state_dict()})
    for index, mean in enumerate(means):
        mean.copy_(tensors[f"mean/{index}"])
    moments: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, number, name = key.split("/")
            moments.setdefault(int(number), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return int(about["epochs"])
