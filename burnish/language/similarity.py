"""How alike short texts are, by their words."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex
from numpy.typing import NDArray

from burnish.language.korean import HANGUL
from burnish.language.words import fold

COMMONEST_ZIPF = 5.6
_WORD = regex.compile(r"\w+")


def similarities(texts: Sequence[str], start: int = 0) -> NDArray[np.float64]:
    """The cosine, from 0 to 1, of each text from `start` on with every text. A common word counts for less."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys([*texts[start:], *texts]))}
    asked = len(set(texts[start:]))
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for text, number in numbers.items():
        for word in Counter(_WORD.findall(fold(text))):
            holders[word].append(number)
    products, squares = np.zeros((asked, len(numbers))), np.zeros(len(numbers))
    for columns in holders.values():
        weight = math.log((len(numbers) + 1) / len(columns)) ** 2
        squares[columns] += weight
        if rows := columns[: bisect_left(columns, asked)]:
            products[np.ix_(rows, columns)] += weight
    order = [numbers[text] for text in texts]
    return _cosines(products, squares)[np.ix_(order[start:], order)]


def common_ground(texts: Sequence[str]) -> NDArray[np.float64]:
    """The cosine by the words that recur, other than the language's commonest.

    Unlike `similarities`, it finds one task in many subjects, even when nearly every text is of that task.
    """
    from scipy.sparse import dok_array
    from wordfreq import zipf_frequency

    # A Korean word's first two syllables stand for its stem.
    bags = [{word[:2] if HANGUL.match(word) else word for word in _WORD.findall(fold(text))} for text in texts]
    recurring = {word: count for word, count in Counter(chain.from_iterable(bags)).items() if count > 1}
    columns = {word: column for column, word in enumerate(recurring)}
    rarity = {word: min(2, max(0, COMMONEST_ZIPF - zipf_frequency(word, "en"))) for word in recurring}
    weights = dok_array((len(texts), len(columns) + 1))
    for row, bag in enumerate(bags):
        for word in bag & recurring.keys():
            weights[row, columns[word]] = rarity[word] * math.sqrt(math.log(recurring[word]))
    products = (weights.tocsr() @ weights.T).toarray()
    return _cosines(products, products.diagonal())


def clusters(alike: NDArray[np.float64], least: float) -> list[list[int]]:
    """Groups of positions, the largest first. Two groups are joined while they are at `least` so alike on average."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(alike) < 2:
        return [[0]] * len(alike)
    tree = linkage(squareform((1 - alike).clip(0), checks=False), "average")
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for position, label in enumerate(fcluster(tree, 1 - least, "distance")):
        groups[label].append(position)
    return sorted(groups.values(), key=len, reverse=True)


def _cosines(products: NDArray[np.float64], squares: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths = np.sqrt(squares) + 1e-12
    return np.asarray(products / np.outer(lengths[: len(products)], lengths))
