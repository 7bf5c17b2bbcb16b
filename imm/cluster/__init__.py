"""A plain language model whose tree is spread over the actors of a Ray cluster."""

from imm.cluster.model import ShardedLanguageModel

__all__ = ["ShardedLanguageModel"]
