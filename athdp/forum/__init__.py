"""A topic model's state, and what may enter it.

forum          `Forum`, the one owner of the state
names          the sections, threads and authors behind the kernels' numbers
allocation     making the banquet's arrays, and growing them between kernel calls
bursts         words that the latest posts use together, and far more than older ones did
checked_post   a caller's post, checked and split into tokens
"""
