"""The most that one request may ask for."""

BODY_BYTES = 1 << 20
TEXT_LENGTH = 32_768  # characters or tokens of one message, context or prompt, which holds the model's lock
LABEL_LENGTH = 4096  # of an id or an author
MESSAGES = 10_000
K = 1000
COMPLETIONS = 50  # each is a search of its own
MATCHES = 100  # each spells out its message
MAX_TOKENS = 4096
STOPS, STOP_LENGTH = 16, 256
BLOCKED = 1000  # each as long as a stop string
LOGPROBS = 10
CHOICES = 128  # prompts times n
TOKENS_IN_ALL = 65_536  # choices times max_tokens
PROMPTS_IN_ALL = 262_144  # the prompts' lengths times n
