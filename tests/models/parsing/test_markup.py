from unrut.models.parsing.markup import fences_in, without_fences


def test_only_closed_fences_are_taken_out_of_a_text():
    text = "Use ```heapq```.\n~~~c\nint a;\n~~~\nOr: ```\nb```\n```\nc"
    assert [fence.body for _, _, fence in fences_in(text)] == ["int a;", "b"]
    assert without_fences(text) == "Use ```heapq```.\n\nOr: \n```\nc"
    assert len(without_fences(text, filler=" ")) == len(text)


def test_a_think_tag_in_a_prompt_hides_no_fence():
    assert [fence.body for _, _, fence in fences_in("<think>\n```\na\n```")] == ["a"]
