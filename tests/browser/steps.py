from playwright.async_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def sign_in(page, name, password):
    await page.get_by_label("Username").fill(name)
    await page.get_by_label("Password").fill(password)
    await button(page, "Sign in").click()


async def is_live(page):
    await expect(page.locator("#connection")).to_contain_text("Live")
