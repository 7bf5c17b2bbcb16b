"""Who wrote a post, judged by its topics and its place.

With Q the prior at the post's place, p(w, a) = sum_k Q_k phi_kw vartheta_ka. The two rules score author a by

    "paper":   prod_i p(w_i, a)
    "topics":  p(a) * (prod_i p(w_i | a)) ** (1 / sqrt(n))

The paper's counts p(a) once a token, which favours whoever writes most. The other counts it once, and
allows for a post's n words not being independent. Its last candidate is a stranger, who writes the place's
usual words.
"""

import math

import torch

from athdp.dense.inference import Chunk, Inference, normalised
from athdp.results import Attribution


def attribute(inference: Inference, k: int, rule: str, stranger: float) -> list[list[Attribution]]:
    authors = inference.forum.authors
    names: list[str | None] = [*authors.named()]
    if rule == "topics" or not names:
        names.append(None)
    vartheta = inference.author_likelihoods(inference.author_numbers(names)).T
    results: list[list[Attribution]] = [[] for _ in inference.posts]

    def judge(chunk: Chunk) -> None:
        posts, counts, weights, prior = chunk
        joint = counts.mul_(normalised(prior).mul(inference.word_scale).unsqueeze(1)) @ vartheta
        scores = torch.bmm(weights.unsqueeze(1), joint.clamp_(min=1e-37).log_()).squeeze(1)
        if rule == "topics":
            tokens, presence = weights.sum(1, keepdim=True), normalised(prior) @ vartheta
            scores = (scores - tokens * presence.log()) / tokens.clamp(min=1).sqrt()
            scores[:, :-1] += (normalised(presence[:, :-1]) * (1 - stranger)).log()
            scores[:, -1] += math.log(max(stranger, 1e-30))
        best = scores.double().softmax(1).topk(min(k, len(names)))
        for post, columns, chances in zip(posts, best.indices.tolist(), best.values.tolist(), strict=True):
            results[post] = list(map(Attribution, (names[column] for column in columns), chances))

    inference.in_chunks(judge, inference.words, max(inference.width, len(names)))
    return results
