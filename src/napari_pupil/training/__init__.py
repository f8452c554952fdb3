"""Train and fine-tune models.

This is the only package that imports torch. The viewer's process must never do so, and therefore
imports `requirements` alone.
"""
