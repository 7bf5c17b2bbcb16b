"""Learn a text file, and write more like it:  python demos/generate_text.py [FILE]"""

import sys

from imm import InfiniteMarkovModel
from imm.sample_text import reference_prose
from streams import read

lm = InfiniteMarkovModel()
lm.learn_many(read(sys.argv[1]) if len(sys.argv) > 1 else reference_prose())

for prompt in [""] * 5 if len(sys.argv) > 1 else ["The", "When a", "If", "", ""]:
    # max_copy keeps it from quoting more than 15 tokens in a row.
    print(prompt + lm.generate(prompt, min_tokens=8, max_chars=180, max_copy=15), end="\n\n")
