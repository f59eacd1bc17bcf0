"""What the first prompt shows where Assay chose the targets."""

from mock_model import Reply

GIVE_UP = Reply(calls=[("give_up", {"reason": "It is only the prompt that matters."})])
OTHERS = "".join(f"\n\n    def unrelated_{n}(letter):\n        return letter * {n}\n" for n in range(90))
POST = f"""
    -- post.py --
    def subject(letter):
        return letter.split(":")[0]
    {OTHERS}
    -- test_post.py --
    import os

    from post import subject

    LETTER = "Subject: figs"
    SPARE = "Subject: pears"


    def test_subject():
        assert subject(LETTER) == " figs"


    def test_spare():
        assert SPARE and os.sep
"""


async def test_it_has_what_the_failing_test_ran_and_used_and_no_more(workspace, model):
    mock = model([GIVE_UP])
    await workspace.write(POST).run("fix", search=False)
    prompt = mock.prompts[0]
    assert 'letter.split(":")[0]' in prompt and 'LETTER = "Subject: figs"' in prompt
    assert not any(part in prompt for part in ("SPARE", "import os", "return letter *"))


ROUTED = """
    -- site_map.py --
    import pages

    def visit(path, text):
        return getattr(pages, "p" + path)(text)
    -- pages.py --
    from rules import Rule


    def p1(text):
        return Rule.pattern in text


    def p2(text):
        return text
    -- rules.py --
    class Rule:
        pattern = " "
    -- test_delivery.py --
    from site_map import visit


    def test_a_delivery_needs_a_postcode():
        assert visit("1", "A1 2BC")
    -- test_greeting.py --
    from site_map import visit


    def test_it_greets():
        assert visit("2", "hello")
"""


async def test_a_feature_is_shown_the_code_that_a_like_test_runs(workspace, model):
    mock = model([GIVE_UP])
    await workspace.write(ROUTED).run("generate", None, "A delivery needs a town too")
    guesses, _, example = mock.prompts[0].partition("A test nearby")
    assert "Rule.pattern in text" in guesses and 'pattern = " "' in guesses
    assert "def test_a_delivery_needs_a_postcode" in example
