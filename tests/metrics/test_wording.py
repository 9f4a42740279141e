import pytest

from unrut.metrics.wording import StartingText, letters, sample, sentences, telling_words

START = " ".join(f"Rule {number} says that gate {number} must be shut before the night falls." for number in range(20))
REPORT = " ".join(f"Entry {number} was filed on time." for number in range(5000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It costs 3.50 now. Really?\nA heading", ["It costs 3.50 now.", "Really?", "A heading"]),
        ("猫が寝た。犬が走った。", ["猫が寝た。", "犬が走った。"]),
        (" \n", []),
    ],
)
def test_sentences_end_where_their_script_ends_them(text, expected):
    assert sentences(text) == expected


def test_text_without_punctuation_is_parted_and_none_of_it_lost():
    parts = sentences("x" * 5000)
    assert len(parts) > 1
    assert "".join(parts) == "x" * 5000


def test_a_chinese_character_counts_for_more_than_a_letter():
    assert letters("图书馆") > letters("lib")


def test_words_keep_their_vowel_signs():
    assert telling_words("किताब") == ["किताब"]


def test_a_text_within_the_limit_is_kept_whole():
    assert sample(START, len(START)) == START


def test_a_sample_comes_from_all_over_the_text():
    drawn = sample(REPORT, 2000)
    assert 1900 < len(drawn) <= 2000
    assert {int(sentence.split()[1]) // 1000 for sentence in sentences(drawn)} == {0, 1, 2, 3, 4}


def test_an_insertion_leaves_the_sample_as_it_was():
    before, after = (set(sentences(sample(text, 2000))) for text in (REPORT, f"A new opening. {REPORT}"))
    assert len(before ^ after) <= 2


def test_an_edit_contributes_only_what_it_adds():
    added = "Feed the horses twice daily with oats."
    assert StartingText(START).contribution(f"{added} {START}") == added


@pytest.mark.parametrize("edit", [START, START.upper(), START.replace("shut", "closed"), f"{START} Thanks!"])
def test_a_touch_up_is_the_starting_text_again(edit):
    assert StartingText(START).contribution(edit) == START


def test_an_abridgement_is_all_its_own():
    abridged = " ".join(sentences(START)[:3])
    assert StartingText(START).contribution(abridged) == abridged
