"""`environment.py` reads the variables, and `base.py` turns them into Django's settings."""
