"""Measure how an eye changes between frames, by aligning the rings round its two edges.

A network's error wanders from frame to frame by as much as a weak reaction. Alignment measures
change far more exactly, but not size. `tracker` aligns the frames of one chunk, and `anchoring`
joins the chunks and gives them the size that the network finds on average.
"""
