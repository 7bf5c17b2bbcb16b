"""The model of Alam, Peltonen, Nummenmaa and Järvelin, "Author Tree-structured Hierarchical Dirichlet
Process", and its collapsed Gibbs sampler.

With its distributions integrated out the model is a Chinese restaurant franchise on a tree, which the paper
calls the Fine Chocolates Banquet. Read in this order; each module imports only from those above it.

    state          the records and arrays that a banquet consists of
    tree           the tree of sections, threads and posts
    topic_counts   sparse rows of counts by topic: m_vk, n_kw and n_ka
    path           the restaurants above one document, and the prior Q over topics that they give
    seating        adding and removing a customer whose topic is known
    topics         opening and closing topics
    token_move     resampling one token's topic (Eq. 1 and 2)
    table_move     resampling a table's topic, with all the tokens below it (Eq. 3)
    posts          adding and removing posts
    capacity       how much memory a move may need
    schedule       the order of the moves

docs/mathematics.md has the same story in formulas, and says where it departs from the paper.
"""
