"""Made-up sensitive values."""

import re

from stdnum import luhn

CARD, OTHER_CARD = "4111111111111111", "5555555555554444"
SSN = "536-22-1847"
# In two parts, so that no scanner takes it for a live key.
KEY = "ghp_" + "r8Zk2LmQ9vXw4TnB7cYd1FsH6jPa3UeG5oKi"


def card(number):
    digits = f"453201{number * 7919 % 10**9:09}"
    return digits + luhn.calc_check_digit(digits)


def mails(*numbers):
    return "".join(f"person{number}@example.com\n" for number in numbers)


def placeholders(text, kind=r"[a-z-]+"):
    return re.findall(rf"\[{kind}:[a-z]{{9}}\]", text)
