"""The sentences of simulated reviews and descriptions. `{a|b}` stands for either."""

import re
from itertools import product

_THINGS = "{room|bed|shower|breakfast|lobby|pool|view|bathroom|terrace|coffee|neighbourhood}"

PRAISE = (
    f"{{I|We}} {{loved|really liked|were delighted with}} the {_THINGS}{{.|!}}",
    f"The {_THINGS} was {{lovely|spotless|wonderful|exceptionally comfortable|realy nice}}.",
    "{Everyone|The receptionist|Our host} was {so kind|helpful|very accomodating|considerate} "
    "{when we arrived late|from start to finish|about our luggage}.",
    "{I|We} {would happily|will definitely|hope to} come back {soon|next year|with friends}.",
)
COMPLAINT = (
    f"{{I|We}} {{did not like|were disappointed by|expected more of}} the {_THINGS}.",
    f"{{Sadly|Unfortunately|To be honest}} the {_THINGS} was {{awful|tired|dirty|dissapointing}}.",
    "{Nobody|Hardly anyone} {helped us|seemed to care|apologised} {when we complained|at all}.",
    "{I|We} could {not|barely} sleep for the {noise|traffic|heat|music next door}.",
)
FACT = (
    "The {hotel|property|house} {offers|features|provides} {free parking|an outdoor pool|a fitness "
    "centre|meeting facilities|a garden} and {a restaurant|a rooftop bar|laundry service}.",
    "{All|Most|Superior} {rooms|suites} {include|are equipped with} {a safe|a desk|a balcony|air "
    "conditioning} and {wireless internet|a private bathroom|tea and coffee}.",
    "It is {located|situated} {5|10|15|20} minutes from the {station|airport|old town|market}.",
    "{Breakfast|Dinner} is served {daily|on weekdays} in the {courtyard|dining room|lounge}.",
)


def expand(templates: tuple[str, ...]) -> list[str]:
    choices = ([part.split("|") for part in re.split("[{}]", text)] for text in templates)
    return ["".join(words) for parts in choices for words in product(*parts)]
