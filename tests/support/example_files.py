"""The files that the manual's examples take for granted, made up from their names."""

import json
import re
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from athdp import ATHDP, Simulation
from imm import InfiniteMarkovModel

_FILE = re.compile(r"(?<![\w./-])[\w-]+\.(?:txt|log|jsonl|imm|athdp)\b(?!\()")
_MAKES_A_MODEL = re.compile(r"\b(?:learn|serve) |\.save\(|\.merge\(|[Cc]heckpoint")
_PRETRAINED = re.compile(r'from_pretrained\("([\w/-]+)"')


@cache
def posts():
    """Among their authors are the ones that examples name."""
    names = {"sim01": "NAME", "sim02": "ann"}
    return [replace(post, author=names.get(post.author, post.author)) for post in Simulation().posts(120)]


def learned(model):
    model.learn_many(posts())
    return model


def write_files_for(code):
    """In the current folder, for one command or block. Those that it makes itself are left to it."""
    for name in _PRETRAINED.findall(code):
        if not Path(name).exists():
            _write_tiny_llm(name)
    for line in code.splitlines():
        for path in map(Path, _FILE.findall(line)):
            if path.exists():
                continue
            if path.suffix == ".jsonl":
                path.write_text("".join(json.dumps(asdict(post)) + "\n" for post in posts()), "utf-8")
            elif path.suffix in (".txt", ".log"):
                path.write_text("".join(post.text + "\n" for post in posts()), "utf-8")
            elif not _MAKES_A_MODEL.search(code[: code.index(line) + len(line)]):
                learned(InfiniteMarkovModel() if path.suffix == ".imm" else ATHDP()).save(path)


def _write_tiny_llm(folder):
    """transformers takes a folder of that name in place of a download."""
    import tokenizers
    import transformers

    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator([posts()[0].text], 300, special_tokens=["<eos>"], show_progress=False)
    backend = tokenizers.Tokenizer.from_str(trained.to_str())
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>").save_pretrained(folder)
    transformers.set_seed(0)
    sizes = {"vocab_size": backend.get_vocab_size(), "n_embd": 8, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
