"""`/v1/completions` and `/v1/models`, for clients written against OpenAI's API."""

import secrets
import time
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from fastapi import APIRouter, Response

from imm.server.live import LiveModel
from imm.server.openai.choices import Choice, Entry, Step
from imm.server.openai.request import CompletionRequest
from imm.server.replies import EVENTS, event_stream, long_reply, refusal, reply
from streams.errors import BadValue


def add_openai_endpoints(router: APIRouter, live: LiveModel) -> None:
    card = {"id": live.name, "object": "model", "created": int(time.time()), "owned_by": "streamgram"}

    @router.get("/v1/models")
    async def models() -> Response:
        """The one model, named after its file."""
        return reply({"object": "list", "data": [card]})

    @router.get("/v1/models/{id}")
    async def model(id: str) -> Response:
        """That model, by its name."""
        return reply(card) if id == live.name else refusal(404, f"the only model here is {live.name!r}")

    @router.post("/v1/completions", responses={200: {"content": {EVENTS: {}}}})
    async def completions(body: CompletionRequest) -> Response:
        """Continue each prompt `n` times, in OpenAI's format."""
        job = await live.long.run(_Job, live, body)
        if body.stream:
            return event_stream(live.long, job.chunks())
        return await long_reply(live.long, await job.whole())


class _Job:
    """One request for completions. It owns the counts for `usage`, which are whole once `steps` has ended.

    The constructor checks all that could be refused, since a stream cannot change its status once begun.
    """

    def __init__(self, live: LiveModel, request: CompletionRequest) -> None:
        if not live.token_text.has_text:
            raise BadValue("a model of integer ids has no text to complete: use /generate")
        for prompt in request.prompts:
            live.lm.tokenizer.pack(prompt, "prompt")
        self._live, self._request = live, request
        self._prompt_tokens = live.token_text.count(request.prompts) - len(request.prompts)
        self._generated = 0
        self._head = {
            "id": f"cmpl-{secrets.token_hex(12)}",
            "object": "text_completion",
            "created": int(time.time()),
            "model": live.name,
        }

    def steps(self) -> Iterator[tuple[int, Step]]:
        """The steps of one choice after another, each with its choice's index."""
        request = self._request
        for index in range(len(request.prompts) * request.n):
            which, repeat = divmod(index, request.n)
            choice = Choice(self._live, request.prompts[which], request.logprobs, **request.asker())
            drawn = choice.generate(request.max_tokens, request.stops, **request.sampling(repeat))
            yield from ((index, step) for step in chain(choice.read_prompt(request.echo), drawn))
            self._generated += choice.generated

    def chunks(self) -> Iterator[dict[str, Any]]:
        for index, step in self.steps():
            if any(step):
                yield {**self._head, "choices": [self._choice(index, [step])]}
        if self._request.stream_options.get("include_usage"):
            yield {**self._head, "choices": [], "usage": self._usage()}

    async def whole(self) -> dict[str, Any]:
        grouped = groupby(await self._live.long.collect(self.steps()), itemgetter(0))
        choices = (self._choice(index, [step for _, step in group]) for index, group in grouped)
        return {**self._head, "choices": await self._live.long.collect(choices), "usage": self._usage()}

    def _choice(self, index: int, steps: list[Step]) -> dict[str, Any]:
        entries = [step.entry for step in steps if step.entry]
        lists = {name: [getattr(entry, name) for entry in entries] for name in Entry._fields}
        return {
            "index": index,
            "text": "".join(step.text for step in steps),
            "logprobs": None if self._request.logprobs is None else lists,
            "finish_reason": steps[-1].finish_reason,
        }

    def _usage(self) -> dict[str, int]:
        return {
            "prompt_tokens": self._prompt_tokens,
            "completion_tokens": self._generated,
            "total_tokens": self._prompt_tokens + self._generated,
        }
