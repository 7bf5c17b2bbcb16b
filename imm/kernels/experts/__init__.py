"""The experts that the default model mixes with the tree, and the gate that weighs them.

An expert is a distribution over the next word. Each family of them has a file, which says how many EXPERTS it
has, and how many values each of the FEATURES can take that it tells the gate. It has those of these verbs
that it needs:

    consult          write each expert's probability of a word, or ABSTAINS, and the features
    learn, unlearn   take a token in, and out again
    share            after `consult`, add the experts to a blend with the weights that the gate gave them

A family that favours too many words to list them in the blend answers for them itself:

    mass_of          a word's weighted probability
    nominate_above   list every word that has at least a given mass
    word_at          the word under a point, when words are as wide as their masses

`mixture` calls each verb on every family, so a new family is its own file and a line for each verb there.

    tree_experts     the tree, some of its restaurants, its base, and the longest match
    word_cache       the words of the recent text
    context_cache    what followed the same context in the recent text
    class_network    a neural network over classes of words

The rest serves those: `recent_text` and `recall` the caches, and `word_classes` and `layers` the
network, and `embeddings` and `pace` both the network and the `gate`.
"""

ABSTAINS = -1.0
