"""The Infinite Markov Model's predictive probability, as Mochihashi and Sumita (2007) give it.

It works on the dictionaries of `recount.read_tree`, and shares no code with the kernels. A context is a
tuple of words, the latest first.
"""


def restaurant_probability(dishes, word, parent, discount, strength):
    """Teh (2006): (c_w - d t_w + (theta + d t) parent) / (theta + c). `dishes` is {word: table sizes}."""
    customers, tables = sum(map(sum, dishes.values())), sum(map(len, dishes.values()))
    own = sum(size - discount for size in dishes.get(word, ()))
    return (own + (strength + discount * tables) * parent) / (strength + customers)


def joint_by_order(restaurants, traffic, context, word, base, discount, strength, prior):
    """p(word, n | context) for each depth n. A token that reaches the end of its context stops there."""
    joint, probability, reach = [], base, 1.0
    for depth in range(len(context) + 1):
        node = context[:depth]
        probability = restaurant_probability(restaurants.get(node, {}), word, probability, discount, strength)
        stops, passes = traffic.get(node, (0, 0))
        stop = 1.0 if depth == len(context) else (stops + prior[0]) / (stops + passes + sum(prior))
        joint.append(reach * stop * probability)
        reach *= 1 - stop
    return joint
