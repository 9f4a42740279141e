"""A small shop. Its search reads only titles, and the one flask that meets every need has a title that says nothing."""

import re
from typing import NamedTuple


class Product(NamedTuple):
    title: str
    shelf: str
    dollars: int
    litres: float
    hours_hot: int
    review: str


PRODUCTS = {
    "p11": Product("Insulated steel vacuum flask, large", "drinkware", 44, 1.2, 24, "Superb, but dear."),
    "p12": Product("Thermos bottle for hot tea", "drinkware", 19, 0.5, 12, "Too small. I bought p47 instead."),
    "p13": Product("Hiking water bottle, 1 litre", "drinkware", 12, 1.0, 1, "Light. My tea was cold by ten."),
    "p14": Product("Insulated travel mug", "drinkware", 15, 0.4, 4, "Fine for the train."),
    "p21": Product("Camping kettle", "cooking", 22, 1.5, 0, "Boils fast."),
    "p22": Product("Winter food flask", "cooking", 27, 0.7, 9, "Good for soup. For tea, see p47."),
    "p46": Product("Brekke Trail 2", "clearance", 18, 0.75, 6, "It leaks."),
    "p47": Product("Fjellbu No. 7", "clearance", 26, 1.1, 18, "Still scalding at dusk."),
}
DEPARTMENTS = {"kitchen": ("drinkware", "cooking"), "outdoors": ("cooking", "clearance")}
MOST_RESULTS = 3
HELP = "You can: search[words], browse[department or shelf], ask[question], open[code], reviews[code], buy[code]."
ADVICE = "The clerk says: \"Last season's outdoor stock is on the clearance shelf, under its makers' own names.\""


class Shop:
    def reset(self, seed=None):
        return f"Welcome. Our departments are {' and '.join(DEPARTMENTS)}.\n{HELP}", {}

    def step(self, action):
        verb, *words = re.findall(r"\w+", action.lower()) or [""]
        subject = " ".join(words)
        if verb == "buy" and subject in PRODUCTS:
            product = PRODUCTS[subject]
            return f"You bought {describe(product)}", worth(product), True, False, {}
        return page(verb, subject), 0, False, False, {}


def page(verb, subject):
    if verb == "search":
        return listing(search(subject))
    if verb == "ask":
        return ADVICE
    if verb == "browse" and subject in DEPARTMENTS:
        return f"Shelves: {', '.join(DEPARTMENTS[subject])}."
    if verb == "browse":
        return listing(code for code, product in PRODUCTS.items() if product.shelf == subject)
    if verb in ("open", "reviews", "buy") and subject not in PRODUCTS:
        return "There is no such product. Give its code, as in open[p11]."
    if verb == "open":
        return describe(PRODUCTS[subject])
    if verb == "reviews":
        return f'A customer writes: "{PRODUCTS[subject].review}"'
    return HELP


def search(query):
    wanted = set(re.findall(r"[a-z]{3,}", query))
    hits = {code: len(wanted & set(re.findall(r"\w+", it.title.lower()))) for code, it in PRODUCTS.items()}
    return sorted(filter(hits.get, hits), key=hits.get, reverse=True)[:MOST_RESULTS]


def listing(codes):
    return "\n".join(f"{code}: {PRODUCTS[code].title}, ${PRODUCTS[code].dollars}" for code in codes) or "Nothing found."


def describe(product):
    return f"{product.title}: ${product.dollars}, holds {product.litres} L, keeps hot for {product.hours_hot} hours."


def worth(product):
    return sum([product.litres >= 1, product.hours_hot >= 12, product.dollars <= 30]) / 3


def make_env():
    return Shop()
