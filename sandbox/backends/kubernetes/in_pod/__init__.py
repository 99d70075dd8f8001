"""Programs that run in a pod, on the standard library of Python 3.9 or later."""
