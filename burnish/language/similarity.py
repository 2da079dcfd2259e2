"""How alike short texts are, by the words that set them apart from the rest."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from burnish.language.words import fold

_WORD = regex.compile(r"\w+")


def similarities(texts: Sequence[str]) -> NDArray[np.float64]:
    """The cosine between each two texts, from 0 to 1. A word counts for less the more different texts have it."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for text, number in numbers.items():
        for word in Counter(_WORD.findall(fold(text))):
            holders[word].append(number)
    products = np.zeros((len(numbers), len(numbers)))
    for rows in holders.values():
        products[np.ix_(rows, rows)] += math.log((len(numbers) + 1) / len(rows)) ** 2
    lengths = np.sqrt(products.diagonal()) + 1e-12
    order = [numbers[text] for text in texts]
    return np.asarray((products / np.outer(lengths, lengths))[np.ix_(order, order)])


def clusters(texts: Sequence[str], alike: float) -> list[list[int]]:
    """Groups of positions, the largest first. Two groups are joined while their texts are this alike on average."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(texts) < 2:
        return [[0]] * len(texts)
    distances = squareform((1 - similarities(texts)).clip(0), checks=False)
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for position, label in enumerate(fcluster(linkage(distances, "average"), 1 - alike, "distance")):
        groups[label].append(position)
    return sorted(groups.values(), key=len, reverse=True)
