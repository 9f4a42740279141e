"""Ways to find things on the page."""

from playwright.sync_api import expect

VIEWS = ("Overview", "Winner", "Lineages", "Portfolio", "Intents", "Budget", "Compare", "Attempt")


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)
    expect(page.locator("main h2").first).to_be_visible()


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, level=2))


def figure(page, name):
    return page.locator(".figures > div", has=page.get_by_text(name, exact=True))


def chart(page, label):
    """ECharts' options as they are drawn."""
    script = "node => JSON.parse(JSON.stringify(echarts.getInstanceByDom(node).getOption()))"
    return page.get_by_role("img", name=label).evaluate(script)


def copied(page):
    expect(page.get_by_text("Copied.")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")
