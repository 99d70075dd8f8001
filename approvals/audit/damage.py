class Damage(Exception):
    """Something is not as it was recorded. The message names it."""
