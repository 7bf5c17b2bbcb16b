"""The body of `/v1/completions`."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from imm.server import limits
from imm.server.schemas import Asking, MaxTokens, Message, Stops
from streams.errors import BadValue

_NEUTRAL: dict[str, Any] = {"frequency_penalty": 0, "presence_penalty": 0, "logit_bias": {}, "suffix": ""}
_SEED_STRIDE = 0x9E3779B97F4A7C15  # far apart, so that the choices of nearby seeds differ too


class CompletionRequest(Asking):
    # Clients send fields that are meant for other servers.
    model_config = ConfigDict(extra="ignore")

    model: str = Field("", description="Any name will do.")
    prompt: Message | Annotated[list[Message], Field(fail_fast=True)] = Field("", examples=["See"])
    max_tokens: MaxTokens = 16
    temperature: float = Field(1.0, ge=0)
    top_p: float = Field(1.0, ge=0, le=1)
    top_k: int | None = Field(None, ge=1, le=2**31 - 1)
    n: int = Field(1, ge=1, le=limits.CHOICES)
    seed: int | None = None
    stop: Stops | None = None
    echo: bool = False
    logprobs: int | None = Field(None, ge=0, le=limits.LOGPROBS)
    stream: bool = False
    stream_options: dict[str, Any] = Field({}, description="include_usage adds a last chunk with the counts.")

    @property
    def prompts(self) -> list[Any]:
        is_several = isinstance(self.prompt, list) and self.prompt and not isinstance(self.prompt[0], int)
        return list(self.prompt) if is_several else [self.prompt]

    @property
    def stops(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))

    def sampling(self, repeat: int) -> dict[str, Any]:
        """The model's arguments for one of a prompt's `n` choices. The first has the seed as it is."""
        seed = None if self.seed is None else (self.seed + repeat * _SEED_STRIDE) % 2**64
        top_p = max(self.top_p, 1e-12)
        return {"temperature": self.temperature, "top_k": self.top_k, "top_p": top_p, "seed": seed}

    @model_validator(mode="before")
    @classmethod
    def _refuse_the_unsupported(cls, fields: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in fields.items() if value is not None}  # null is the default
        for name, neutral in {**_NEUTRAL, "best_of": given.get("n", 1)}.items():
            if given.get(name, neutral) not in (neutral, 1 if name == "best_of" else neutral):
                raise BadValue(f"{name} is not supported")
        return given

    @model_validator(mode="after")
    def _limit_the_work(self) -> Self:
        choices = len(self.prompts) * self.n
        for name, amount, limit in (
            ("the number of prompts times n", choices, limits.CHOICES),
            ("prompts times n times max_tokens", choices * self.max_tokens, limits.TOKENS_IN_ALL),
            ("the prompts' length times n", sum(map(len, self.prompts)) * self.n, limits.PROMPTS_IN_ALL),
        ):
            if amount > limit:
                raise BadValue(f"{name} may be at most {limit:,}, not {amount:,}")
        return self
