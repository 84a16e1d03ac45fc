"""Models of the standard library, which the interpreter runs in its place. No real Python ever runs them.

What a model does not define is unknown. One with a module `__getattr__` says itself what it lacks.
"""
