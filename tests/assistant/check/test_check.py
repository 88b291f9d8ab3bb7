import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.citations.check import check_claim

SOURCE = (
    "Portside has had a ferry since 1931. The new ferry was built by Nordvik Marine and carries 400 passengers. "
    "Its hull is painted blue. Director Anna Berg called it “the quietest boat on the coast”. "
    "Dogs are not allowed on the upper deck. Ticket sales rose in the summer. The car park has 250 spaces."
)


def get_verdict(claim, *passages):
    result = check_claim(claim, passages or [SOURCE])
    return result.verdict, result.missing


@pytest.mark.parametrize(
    ("claim", "first_passage", "second_passage"),
    [
        (
            "It cost 3.5 million euros, well above the 2.8 million euros in your planning notes.",
            "The final bill was 3.5 million euros, the council said.",
            "Planning notes\n\nThe bridge should cost 2.8 million euros.",
        ),
        (
            "The Gazette puts the crowd at 4,200, while the police reported a crowd of 3,700.",
            "The Gazette\n\nAt least 4,200 people were in the crowd.",
            "The police reported that the crowd was at 3,700.",
        ),
    ],
)
def test_a_claim_may_compare_the_values_of_two_sources(claim, first_passage, second_passage):
    assert get_verdict(claim, first_passage, second_passage) == ("found", ())
    assert get_verdict(claim, second_passage)[0] != "found"


def test_a_found_claim_comes_with_its_sentence_and_passage():
    result = check_claim("Nordvik Marine built the ferry, which carries 400 passengers [2].", ["Buses run.", SOURCE])
    assert (result.verdict, result.missing, result.passage) == ("found", (), 1)
    assert result.quote == "The new ferry was built by Nordvik Marine and carries 400 passengers."


@pytest.mark.parametrize(
    "claim",
    [
        "According to the article, the **new ferry** carries four hundred passengers.",
        "1. Portside has had ferries since 1931, and the new one carries 400 passengers.",
        'Berg called it "the quietest boat on the coast".',
        'Anna Berg called it "the quietest … on the coast."',
        "Dogs aren't allowed on the upper deck.",
        "Based on the provided documents, it appears that the hull is blue.",
        "Sure! In summary, the ferry carries 400 passengers.",
        "Source 2 states that the hull is blue.",
        "Keep in mind that dogs are not allowed on the upper deck.",
        "- **Capacity:** 400 passengers",
        "Ticket sales have risen.",
    ],
)
def test_a_faithful_restatement_is_found(claim):
    assert get_verdict(claim) == ("found", ())


@pytest.mark.parametrize(
    ("claim", "missing"),
    [
        ("The new ferry carries 450 passengers.", "450"),
        ("The new ferry carries 250 passengers.", "250"),
        ("The sources do not give its speed, but they say that the ferry carries 450 passengers.", "450"),
        ("The new ferry carries one passenger.", "one"),
        ("Nordvik Marine did not build it.", "not"),
        ("Portside has had a ferry since 1932.", "1932"),
        ("The new ferry was built by Solheim Yards and carries 400 passengers.", "Solheim Yards"),
        ("Director Anna Lund called it the quietest boat.", "Director Anna Lund"),
        ("Anna Berg called it “the boat on the quietest coast”.", "the boat on the quietest coast"),
        ("Its hull is painted red.", "red"),
        ("The new ferry was not built by Nordvik Marine.", "not"),
        ("Dogs are allowed on the upper deck.", "allowed"),
        ("Ticket sales fell in the summer.", "fell"),
        (
            "The new ferry built by Nordvik Marine carries 400 passengers and burns cheap recycled cooking oil.",
            "burns cheap recycled cooking oil",
        ),
    ],
)
def test_a_changed_detail_is_named_as_the_claim_wrote_it(claim, missing):
    assert get_verdict(claim) == ("partial", (missing,))


@pytest.mark.parametrize("source", ["There is no sign that the drug cures gout.", "The drug cannot really cure gout."])
def test_negation_scope_extends_past_the_next_word(source):
    assert get_verdict("The drug cures gout.", source)[0] == "partial"


def test_negation_is_detected_in_chinese():
    assert get_verdict("新渡轮每天不运送汽车。", "新渡轮每天运送汽车。") == ("partial", ("不",))
    assert get_verdict("新渡轮每天运送汽车。", "新渡轮每天不运送汽车。")[0] == "partial"


def test_a_negated_antonym_is_no_contradiction():
    assert get_verdict("The upper deck bans dogs.") == ("found", ())


def test_half_of_a_short_claim_is_not_enough():
    assert get_verdict("The ferry sank.") == ("partial", ("sank",))


@pytest.mark.parametrize(
    ("claim", "source", "value"),
    [
        ("It carries 400 cars.", "It carries 400 passengers and 30 cars.", "400"),
        ("Line 3 runs to the old harbour.", "Line 4 runs to the old harbour. Line 3 is closed.", "3"),
        ("It is the first ferry on the route.", "It is the second ferry on the route.", "first"),
        ("Fewer than 30 sailors work there.", "More than 30 sailors work there.", "30"),
        ("The trip lasts 25 hours.", "The trip lasts 25 minutes.", "25 hours"),
    ],
)
def test_a_numeric_value_must_have_the_same_context(claim, source, value):
    assert get_verdict(claim, source) == ("partial", (value,))


def test_words_gathered_from_several_sentences_score_less():
    assert check_claim("The hull is blue.", [SOURCE]).score > check_claim("The deck is blue.", [SOURCE]).score


def test_each_passage_gives_its_closest_sentence():
    result = check_claim("The blue ferry leaves hourly.", [SOURCE.partition("Its")[2], "Buses run.", "Ferries go. Hm."])
    assert result.quotes == ("hull is painted blue.", "", "Ferries go.")


@pytest.mark.parametrize(
    "remark",
    [
        "To calculate the number of passengers, we first need to calculate the passengers that the ferry carries.",
        "Let me check how many passengers the ferry carries.",
        "The sources do not say who built the new ferry.",
        "Unfortunately, the article doesn't specify the price of a ticket.",
        "I couldn't find the ferry's speed.",
        "How many passengers does the ferry carry?",
        "Here are the facts about the ferry:",
    ],
)
def test_a_non_assertion_is_not_checked(remark):
    assert get_verdict(remark) == ("not_checked", ())


@pytest.mark.parametrize(
    "claim", ["I Will Survive was a hit in 1978.", "Let's Dance came out in 1983.", "The report noted 12 faults."]
)
def test_a_statement_that_begins_like_a_remark_is_checked(claim):
    assert get_verdict(claim, claim) == ("found", ())


def test_an_unrelated_claim_is_not_found():
    assert get_verdict("The museum reopened after a fire destroyed its roof.")[0] == "not_found"


def test_scores_follow_the_verdicts():
    claims = ["The ferry carries 400 passengers.", "The ferry carries 450 passengers.", "The museum sells 450 maps."]
    found, partial, not_found = (check_claim(claim, [SOURCE]).score for claim in claims)
    assert 1 >= found > partial > not_found >= 0


def test_a_claim_may_draw_on_several_passages():
    passages = ["The ferry carries 400 passengers.", "Nordvik Marine built the ferry."]
    claim = "The ferry, built by Nordvik Marine, carries 400 passengers."
    assert get_verdict(claim, *passages)[0] == "found"
    assert get_verdict(claim, passages[1])[0] == "partial"


@pytest.mark.parametrize(
    ("claim_value", "source_value"),
    [
        ("3.5 million", "3,500,000"),
        ("3,500,000", "3,5 Millionen"),
        ("3.500.000", "3 500 000"),
        ("3.5 million", "3,512,345"),
        ("3.5 million", "350万"),
        ("4,305", "四千三百零五"),
        ("120,000", "十二万"),
        ("£40", "40 pounds"),
        ("$2bn", "2 billion dollars"),
        ("$5M", "USD 5,000,000"),
        ("1,234.50", "1.234,5"),
        ("12 percent", "12%"),
        ("12.0 %", "twelve per cent"),
        ("twenty-five", "25"),
        ("two hundred and six", "206"),
        ("a million", "1,000,000"),
        ("3rd", "third"),
        ("about 400", "404"),
        ("5 km", "5 kilometres"),
        ("−5", "-5"),
        ("2018–2019", "2018–19"),
        ("3.11.7", "3.11.7"),
        ("3.12", "3.12.0"),
        ("3.5m", "3.5 million"),
        ("6 pm", "18:00"),
        ("9:00 am", "9 a.m"),
        ("4 May", "2026-05-04"),
        ("May 4th, 2026", "4. Mai 2026"),
        ("2026-05-04", "4 de mayo de 2026"),
        ("4 May 2026", "04/05/2026"),
        ("4 May 2026", "2026年5月4日"),
        ("September 2026", "Sept. 4, 2026"),
        ("September", "2026-09-04"),
        ("2026", "4 May 2026"),
    ],
)
def test_a_numeric_value_is_found_in_another_format(claim_value, source_value):
    assert get_verdict(f"The harbour log shows {claim_value}.", f"The harbour log shows {source_value}.") == (
        "found",
        (),
    )


@pytest.mark.parametrize(
    ("claim_value", "source_value"),
    [
        ("3.5 million", "3.5 billion"),
        ("3.6 million", "3,512,345"),
        ("3,512,345", "3.5 million"),
        ("3,500", "3.5"),
        ("400", "404"),
        ("12%", "12 km"),
        ("12%", "12"),
        ("$5", "€5"),
        ("5 miles", "5 km"),
        ("-5", "5"),
        ("twenty-five", "twenty"),
        ("3.11.7", "3.11.8"),
        ("6:30", "6:45"),
        ("6 pm", "06:00"),
        ("one", "two"),
        ("900 kg", "900 tonnes"),
        ("25 seconds", "25 min"),
        ("500 MWh", "500 kWh"),
        ("¥3.5 million", "$3.5 million"),
        ("CHF 40", "40 euros"),
        ("thirtieth", "fortieth"),
        ("5 May", "2026-05-04"),
        ("4 June 2026", "4 May 2026"),
        ("4 May 2025", "4 May 2026, not 2025"),
        ("4 May 2026", "May 2026"),
    ],
)
def test_a_different_numeric_value_is_not_found(claim_value, source_value):
    assert get_verdict(f"The harbour log shows {claim_value}.", f"The harbour log shows {source_value}.") == (
        "partial",
        (claim_value,),
    )


def test_a_source_may_abbreviate_a_name():
    assert get_verdict("The World Health Organization issued new advice.", "The WHO issued new advice.")[0] == "found"


@pytest.mark.parametrize(
    ("source", "replacement"),
    [
        ("Die Fähre befördert täglich 400 Fahrgäste zu der Insel.", ("400", "450")),
        ("Паром перевозит 400 пассажиров в день.", ("400", "450")),
        ("Паром перевозит шесть машин в день.", ("шесть", "пять")),
        ("新渡轮每天运送400名乘客。", ("400", "450")),
        ("新渡轮每天运送三百名乘客。", ("三百", "四百")),
    ],
)
def test_other_languages_are_checked_against_their_own(source, replacement):
    assert get_verdict(source, source) == ("found", ())
    assert get_verdict(source.replace(*replacement), source) == ("partial", (replacement[1],))


@pytest.mark.parametrize(
    "claim",
    [
        "Die neue Fähre wurde von Nordvik Marine gebaut und befördert 400 Fahrgäste.",
        "Die Fähre befördert 400 Fahrgäste.",
        "Le nouveau ferry transporte 400 passagers et il est bleu.",
        "Lautta kuljettaa 400 matkustajaa päivässä.",
        "Новый паром перевозит 400 пассажиров.",
        "新渡轮可载400名乘客。",
    ],
)
def test_a_claim_in_another_language_than_its_source_is_not_checked(claim):
    assert get_verdict(claim) == ("not_checked", ())


def test_a_short_english_claim_about_a_foreign_source_is_not_checked():
    source = "Die neue Fähre wurde von Nordvik Marine gebaut und befördert 400 Fahrgäste."
    assert get_verdict("The ferry carries 400 passengers.", source) == ("not_checked", ())


@pytest.mark.parametrize("claim", ["", "[1]", "However, it is so.", "ferry " * 1000, "7, " * 50])
def test_a_claim_with_no_content_or_past_the_limits_is_not_checked(claim):
    assert get_verdict(claim) == ("not_checked", ())


def test_nothing_is_found_in_no_passages():
    assert check_claim("The ferry is blue.", []).verdict == "not_found"


FRAGMENTS = [
    "4",
    "05",
    "2026",
    ",",
    ".",
    "-",
    "/",
    " ",
    " ",
    "May",
    "MAİ",
    "million",
    "hundred",
    "and",
    "one",
    "$",
    "%",
]
TEXT = st.text() | st.lists(
    st.sampled_from([*FRAGMENTS, "not", "Ferry", "boat", '"', "月", "٤", "三百", "十", "²", "\n"])
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(TEXT, TEXT)
def test_any_text_gets_a_verdict_and_an_exact_quote(claim, passage):
    result = check_claim(claim, [passage, claim])
    assert 0 <= result.score <= 1
    assert result.quote in [passage, claim][result.passage]
