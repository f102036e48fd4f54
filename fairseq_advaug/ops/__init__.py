"""The maths, in torch alone.

Shapes, here and in the rest of the package: B sentences, S source and T target positions, L
positions of either side, K picked positions, R rows, D width, H heads, V words. Sentences start at
position 0 and are padded on the right. A mask is True at real positions.
"""
