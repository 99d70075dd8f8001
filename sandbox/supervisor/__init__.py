"""What runs inside a sandbox. It is sent as source at each start, so any image with Python works.

These modules use only the standard library of Python 3.9, and import nothing else of Mayrun's.
"""
