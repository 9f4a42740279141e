import re
from pathlib import Path

from scripts import config_reference

ROOT = Path(__file__).parent.parent


def test_the_settings_page_is_current():
    assert config_reference.PAGE.read_text(encoding="utf-8") == config_reference.page(), "Run `make docs`."


def test_every_link_between_pages_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\w\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
