"""Search terms, with the irregular English forms and spellings that the stemmer misses mapped to one lemma."""

from websearch.passages import tokenization

_WORD_FORM_GROUPS = """
    bear born birth, beat beaten, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen choice, deal dealt, die death dead, draw drew drawn, drive drove driven,
    eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, flee fled, fly flew flown flight,
    forbid forbade forbidden, freeze froze frozen, grow grew grown, hear heard, hide hid hidden, keep kept,
    lead led, leave left, lend lent, lose lost, man men, marry marriage, mean meant, meet met, pay paid,
    ride rode ridden, rise rose risen, run ran, seek sought, sell sold, send sent, shoot shot,
    shrink shrank shrunk, sing sang sung singer, sink sank sunk, sit sat, speak spoke spoken speech, spend spent,
    stand stood, steal stole stolen, strike struck, swim swam, teach taught, tell told, think thought,
    throw threw thrown, wear wore worn, win won, withdraw withdrew withdrawn, woman women, write wrote written,
    centre center, colour color, defence defense, favour favor, fibre fiber, grey gray, harbour harbor, honour honor,
    labour labor, licence license, neighbour neighbor, theatre theater, tyre tire
"""
_LEMMAS = {term: forms[0] for forms in map(tokenization.extract_terms, _WORD_FORM_GROUPS.split(",")) for term in forms}


def extract_lemmas(text: str) -> list[str]:
    return [_LEMMAS.get(term, term) for term in tokenization.extract_terms(text)]
