"""The bodies of the server's own requests and answers. They also make the OpenAPI description."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from imm.server import limits
from streams.errors import BadValue

# The examples that change the model name only this message, so that trying them harms no real one.
_EXAMPLE_ID = "the example on /docs"


def at_most(length: int) -> AfterValidator:
    """In place of pydantic's `max_length`, which refuses a string with half of a surrogate pair."""

    def check(value: Any) -> Any:
        if isinstance(value, str | list) and len(value) > length:
            unit = "characters" if isinstance(value, str) else "items"
            raise BadValue(f"should have at most {length:,} {unit}, not {len(value):,}")
        return value

    return AfterValidator(check)


Ids = Annotated[list[int], Field(fail_fast=True)]
Text = Annotated[str, at_most(limits.TEXT_LENGTH)]
Message = Annotated[
    str | Ids,
    at_most(limits.TEXT_LENGTH),
    Field(description="Text, or ids for a model of ids."),
]
Label = Annotated[str | int, at_most(limits.LABEL_LENGTH)]
Stop = Annotated[str, at_most(limits.STOP_LENGTH)]
Stops = Stop | Annotated[list[Stop], Field(max_length=limits.STOPS)]
MaxTokens = Annotated[int, Field(ge=0, le=limits.MAX_TOKENS)]
Token = Annotated[str | int | None, Field(description="null is the end of a message.")]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Asking(Body):
    """Of every request that suggests or generates, so that the model can keep its rules of privacy."""

    author: Label | None = Field(None, description="Who asks. It is trusted, so authenticate it.")
    thread: Label | None = Field(None, description="Where they write. It is trusted too.")
    blocked: list[Stop | int] = Field(
        [], max_length=limits.BLOCKED, description="Words and phrases never to offer."
    )

    def asker(self) -> dict[str, Any]:
        """Those of the three that are given, as the model's keywords."""
        fields = ("author", self.author), ("thread", self.thread), ("blocked", self.blocked or None)
        return {name: value for name, value in fields if value is not None}


class Predict(Asking):
    context: Message = Field("", examples=["See you"])
    k: int = Field(10, ge=0, le=limits.K)
    readable: bool = Field(False, description="Give bytes and word pieces as text, in whole characters.")


class Complete(Asking):
    typed: Text = Field(examples=["See you tomo"])
    k: int = Field(3, ge=0, le=limits.COMPLETIONS)
    min_probability: float = Field(0.0, ge=0, le=1, description="Offer nothing less likely.")


class Score(Body):
    text: Message = Field(examples=["See you tomorrow."])


class Generate(Asking):
    prompt: Message = Field("", examples=["See"])
    max_tokens: MaxTokens = 100
    min_tokens: MaxTokens = 0
    temperature: float = Field(1.0, ge=0, description="0 takes the likeliest token.")
    top_k: int | None = Field(None, ge=1)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = Field(None, ge=0)
    stop: Stops | None = Field(None, description="End before the first of these strings.")
    max_copy: int | None = Field(None, ge=1, description="The most learned tokens to repeat in a row.")
    max_chars: int | None = Field(
        None, ge=1, description="End at a sentence's end within so many characters."
    )
    smoothed: bool = Field(False, description="Draw from the whole distribution, as the paper does.")
    stream: bool = Field(False, description="Answer in pieces, as Server-Sent Events.")


class Learn(Body):
    text: Message = Field(examples=["See you tomorrow."])
    id: Label | None = Field(None, description="A known id replaces its message.", examples=[_EXAMPLE_ID])
    author: Label | None = None
    thread: Label | None = None


class LearnMany(Body):
    messages: list[Learn] = Field(
        max_length=limits.MESSAGES, fail_fast=True, examples=[[{"text": "See you soon.", "id": _EXAMPLE_ID}]]
    )


class Forget(Body):
    id: Label | None = Field(None, examples=[_EXAMPLE_ID])
    author: Label | None = None
    containing: Message | None = Field(None, description="Tokens in a row, as /search finds them.")


class ForgetMany(Body):
    ids: list[Label] = Field(max_length=limits.MESSAGES, fail_fast=True, examples=[[_EXAMPLE_ID]])


class Search(Body):
    text: Message = Field(examples=["See you"])
    k: int = Field(10, ge=0, le=limits.MATCHES, description="0 only counts.")


class LongestMatch(Body):
    context: Message = Field(examples=["I hope to see you"])


class Copied(Body):
    text: Message = Field(examples=["See you tomorrow at the station."])
    min_tokens: int = Field(6, ge=1, le=limits.TEXT_LENGTH)


class Held(Body):
    id: Label = Field(examples=["auto:1"])


class Prediction(BaseModel):
    token: Token
    probability: float


class Predictions(BaseModel):
    predictions: list[Prediction]


class Completion(BaseModel):
    text: str
    start: int = Field(description="typed[:start] + text is the completed text. It counts code points.")
    probability: float


class Completions(BaseModel):
    completions: list[Completion]


class ScoredToken(BaseModel):
    token: Token
    text: str = Field(description="Its part of the message, with the space before it.")
    log_prob: float
    order: int = Field(description="The likeliest Markov order.")


class Scored(BaseModel):
    log_prob: float
    perplexity: float
    tokens: list[ScoredToken]


class Generated(BaseModel):
    text: str | list[int]


class Learned(BaseModel):
    id: str


class LearnedMany(BaseModel):
    ids: list[str]


class Forgotten(BaseModel):
    forgotten: int


class Match(BaseModel):
    id: str
    author: str | None
    start: int = Field(description="In the message. It counts code points.")
    end: int
    before: str | list[int] = Field(description="A little of the message before it.")
    text: str | list[int]
    after: str | list[int]
    length: int = Field(description="Of the whole message.")


class Found(BaseModel):
    count: int
    matches: list[Match]


class Longest(BaseModel):
    match: Match | None


class Copy(BaseModel):
    start: int = Field(description="In the given text. It counts code points.")
    end: int
    id: str


class Copies(BaseModel):
    copies: list[Copy]


class HeldText(BaseModel):
    text: str | list[int]


class Point(BaseModel):
    tokens: int = Field(description="Learned since the server started.")
    perplexity: float = Field(description="Of those since the point before, just before they were learned.")


class Stats(BaseModel):
    name: str
    messages: int
    tokens: int
    nodes: int
    bytes: int
    words: int
    settings: dict[str, Any]
    read_only: bool
    curve: list[Point]
    trouble: str | None = Field(description="Why /health is 503, if it is.")
    source_ended: bool = Field(description="Whether a followed source has come to its end.")


class Health(BaseModel):
    status: str


class Problem(BaseModel):
    message: str
    type: str


class Failure(BaseModel):
    error: Problem
