"""The paper's model: a suffix tree of Pitman-Yor restaurants, and its Gibbs sampler.

D. Mochihashi and E. Sumita, "The Infinite Markov Model", NIPS 2007. Its restaurants are those of Y. W. Teh,
"A Hierarchical Bayesian Language Model based on Pitman-Yor Processes", COLING/ACL 2006.

Read in this order:

1. `layout`: the records of a node, a dish and a step of a path.
2. `restaurant`: one node's probability of a word, and a customer coming and going.
3. `hyperparameters`: the stop prior, the discounts and the strengths.
4. `path`: a word's probability, summed over all Markov orders.
5. `gibbs`: drawing a token's order, seating it, and taking it out again.

The rest serves those. `dishes` and `tables` store the counts, `new_words` spells unseen words, `capacity`
says whether a token fits, `prefetch` hides cache misses, and `rebuild` recounts a saved tree.

Before you edit: `athdp.kernels.style.feature_counts` keeps its counts in a `Tree` too. It never calls `walk`.
It fills a path with `retrace`, and passes `add_customer` a step whose probability is 0, so that no dish opens
a second table. So `occupy`, `has_room` and `remove_token` may read only a step's `node` and `key`, and
`add_customer` must not open a table at probability 0.
"""
