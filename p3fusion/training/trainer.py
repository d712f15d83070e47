"""The state of a training run, and its step."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from p3fusion.embedding import artifacts
from p3fusion.embedding.adapters import Adapter
from p3fusion.embedding.options import Runtime
from p3fusion.embedding.pairs import Member, Pair
from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error
from p3fusion.fusion.calibration import Calibration, member_alone
from p3fusion.fusion.vectors import Members
from p3fusion.training.examples import Example, distinct_code
from p3fusion.training.learner import Learner
from p3fusion.training.objective import LearningFusion, contrast
from p3fusion.training.plan import Plan

# The calibration starts from a good fit, and its numbers are small. Shares of the adapters' rate.
_CALIBRATION_RATES = {"centres": 0.02, "maps": 0.1, "weights": 1}
# The second member's own loss, beside that of the consensus, which it is there to lower.
_OWN_SHARE = 0.5
_WARM_UP = 0.04


class Trainer:
    """Trains the members of `settings`. Of a model that is named twice there is one copy.

    The leading member learns from its own mistakes only, so it is as good alone as it can be. The
    other and the calibration learn through the consensus, so mostly where the leader fails.
    """

    def __init__(self, settings: Settings, plan: Plan) -> None:
        if settings.runtime.threads:
            torch.set_num_threads(settings.runtime.threads)
        self._settings, self._plan = settings, plan
        self._device = _device(settings.runtime)
        dtype = _dtype(settings.runtime, self._device)
        members = dict.fromkeys(settings.members)
        self._learners = [Learner(each, plan, self._device, dtype) for each in members]

    @torch.no_grad()
    def vectors(self, examples: Sequence[Example]) -> tuple[Members, Members]:
        """Both members' vectors of the questions, and of the distinct code."""
        queries, code = [each.query for each in examples], distinct_code(examples)[0]
        asked = [each(queries, "query").numpy(force=True) for each in self._learners]
        found = [each(code, "document").numpy(force=True) for each in self._learners]
        return (asked[0], asked[-1]), (found[0], found[-1])

    def start(self, leader: int, calibration: Calibration) -> None:
        self._leader = leader
        self._fusion = LearningFusion(calibration).to(self._device)
        groups: list[dict[str, Any]] = [{"params": _learning(each)} for each in self._learners]
        groups += [
            {"params": [each], "share": _CALIBRATION_RATES[name]}
            for name, each in self._fusion.named_parameters()
        ]
        self._optimizer = torch.optim.AdamW(groups, weight_decay=0)

    def step(self, batch: Sequence[Example], share_done: float) -> float:
        """Learn from one batch, and give the loss that the pair had on it."""
        queries, (code, answers) = [each.query for each in batch], distinct_code(batch)

        def loss_of(asked: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
            rows = torch.tensor(answers, device=self._device)
            return contrast(asked, found, rows, self._plan.sharpness)

        self._optimizer.zero_grad()
        leader = self._learners[self._leader]
        led = leader(queries, "query"), leader(code, "document")
        loss = loss_of(*led)
        torch.autograd.backward(loss)
        for other in (each for each in self._learners if each is not leader):
            own = other(queries, "query"), other(code, "document")
            sides = [(a.detach(), b) for a, b in zip(led, own, strict=True)]
            loss = loss_of(
                *(self._fusion(*(each[::-1] if self._leader else each)) for each in sides)
            )
            torch.autograd.backward(loss + _OWN_SHARE * loss_of(*own))

        rate = self._plan.learning_rate * min(
            share_done / _WARM_UP, (1 - share_done) / (1 - _WARM_UP)
        )
        for group in self._optimizer.param_groups:
            group["lr"] = rate * group.get("share", 1)
            if not torch.nn.utils.clip_grad_norm_(group["params"], 1).isfinite():
                # One overflow would otherwise spoil every later step.
                for each in group["params"]:
                    each.grad = None
        self._optimizer.step()
        return loss.item()

    def state(self) -> dict[str, Any]:
        learnt = [each.detach() for each in self._parameters()]
        return {"learnt": learnt, "optimizer": self._optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for parameter, learnt in zip(self._parameters(), state["learnt"], strict=True):
            parameter.data.copy_(learnt)
        self._optimizer.load_state_dict(state["optimizer"])

    def result(self) -> Pair:
        starting = dict.fromkeys(self._settings.members)
        first, *others = map(_trained, starting, self._learners)
        if not others:
            return self.alone(first)
        return _pair((first, others[0]), self._fusion.calibration())

    def alone(self, member: Member) -> Pair:
        """A pair that runs only this member."""
        return _pair((member, member), member_alone("", 0, len(self._fusion.offset)))

    def _parameters(self) -> Iterable[torch.Tensor]:
        return (each for group in self._optimizer.param_groups for each in group["params"])


def _learning(learner: Learner) -> list[torch.nn.Parameter]:
    return [each for each in learner.parameters() if each.requires_grad]


def _trained(member: Member, learner: Learner) -> Member:
    adapter = learner.adapter()
    if member.adapter:
        adapter = Adapter.from_bytes(artifacts.read(member.adapter)).then(adapter)
    return replace(member, adapter=artifacts.add(adapter.to_bytes()))


def _pair(members: tuple[Member, Member], calibration: Calibration) -> Pair:
    fitted = replace(calibration, members_fingerprint=Settings(members).members_fingerprint)
    return Pair(members, artifacts.add(fitted.to_bytes()))


def _device(runtime: Runtime) -> str:
    if runtime.device != "auto":
        return runtime.device
    return "cuda" if torch.cuda.is_available() else "cpu"


def _dtype(runtime: Runtime, device: str) -> torch.dtype:
    """bf16 where the hardware computes in it. fp16's range is too small for gradients."""
    if runtime.precision not in ("auto", "fp32", "bf16"):
        raise P3Error(f"training runs in fp32 or bf16, not in {runtime.precision}.")
    if runtime.precision != "auto":
        halves = runtime.precision == "bf16"
    elif device == "cpu":
        halves = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", bool)()
    else:
        halves = torch.cuda.is_available() and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
    return torch.bfloat16 if halves else torch.float32
