"""The hooks for LLMs, on distilgpt2."""

import math
import time
from argparse import Namespace
from functools import cache

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import print_table
from benchmarks.support.corpora import lines_of, run_parts
from imm import InfiniteMarkovModel
from imm.llm import Drafter, Interpolation

NAME = "distilbert/distilgpt2"
STREAM_LINES = 300
WARMING_PROMPTS, HELD_OUT_PROMPTS, PROMPT_TOKENS, NEW_TOKENS = 800, 40, 32, 64
DRAFTS = 10, 32


@cache
def distilgpt2():
    return AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME).eval()


@torch.no_grad()
def interpolation(arguments: Namespace) -> None:
    """Each line is scored by both, through the logits processor, and then learned."""
    (tokenizer, llm), rows = distilgpt2(), []
    end = tokenizer.eos_token_id
    for corpus in arguments.corpora:
        stream = lines_of(arguments.data, corpus, arguments.split)[:STREAM_LINES]
        models = [InfiniteMarkovModel(tokenizer), InfiniteMarkovModel(tokenizer)]
        models[1].learn_many(lines_of(arguments.data, corpus, "train"))
        totals, count = torch.zeros(3, dtype=torch.float64), 0
        for line in stream:
            ids = torch.tensor([end, *tokenizer.encode(line)[:1000]])
            logits = llm(ids[None]).logits[0, :-1]
            totals[0] += logits.log_softmax(1).gather(1, ids[1:, None]).sum()
            # Row n holds the first n tokens, padded on the left.
            prefixes = torch.nn.functional.pad(ids, (len(ids), 0), value=end).unfold(0, len(ids), 1)[1:-1]
            for number, lm in enumerate(models, 1):
                totals[number] += (
                    Interpolation(lm, eos_token_id=end)(prefixes, logits).gather(1, ids[1:, None]).sum()
                )
                lm.learn(line)
            count += len(ids) - 1
        rows.append([corpus, f"{count:,}", *(f"{math.exp(-total / count):.1f}" for total in totals)])
    print_table(["stream", "tokens", "distilgpt2", "with a new model", "with one that knows `train`"], rows)


@torch.no_grad()
def drafting(arguments: Namespace) -> None:
    tokenizer, llm = distilgpt2()
    greedy = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}

    def prompts(split: str, count: int) -> torch.Tensor:
        encoded = (tokenizer.encode(line.strip()) for line in lines_of(arguments.data, "wikitext2", split))
        long = [ids[:PROMPT_TOKENS] for ids in encoded if len(ids) >= PROMPT_TOKENS]
        return torch.tensor(long[:: len(long) // count][:count])

    lm = InfiniteMarkovModel(tokenizer)
    for batch in prompts("train", WARMING_PROMPTS).split(100):
        lm.learn_many(llm.generate(batch, attention_mask=torch.ones_like(batch), **greedy).tolist())
    held_out, rows, baseline, methods = prompts(arguments.split, HELD_OUT_PROMPTS), [], None, {"greedy": {}}
    Drafter(lm)([1])
    for length in DRAFTS:
        methods[f"`prompt_lookup_num_tokens={length}`"] = {"prompt_lookup_num_tokens": length}
        methods[f"`Drafter(max_tokens={length})`"] = {"custom_generate": Drafter(lm, length).decode}
    for name, options in methods.items():
        passes, start = [], time.perf_counter()
        with llm.register_forward_hook(lambda *_, passes=passes: passes.append(1)):
            outputs = [
                llm.generate(prompt, attention_mask=torch.ones_like(prompt), **greedy, **options)[0].tolist()
                for prompt in held_out.split(1)
            ]
        taken, baseline = time.perf_counter() - start, baseline or outputs
        tokens = sum(len(output) - PROMPT_TOKENS for output in outputs)
        same = sum(map(list.__eq__, outputs, baseline))
        rows.append([name, f"{tokens / len(passes):.2f}", f"{taken:.1f}", f"{same} of {len(outputs)}"])
    print_table(["decoding", "tokens a forward pass", "seconds", "same as greedy"], rows)


if __name__ == "__main__":
    run_parts(__doc__, interpolation=interpolation, drafting=drafting)
