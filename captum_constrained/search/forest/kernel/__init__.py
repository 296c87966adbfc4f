"""Branch and bound over boxes of a forest's input space, compiled with numba.

A node is a box. Its cheapest point is the origin clipped into it, so if that point meets the goal
the node is solved. Otherwise the leaves that are still within reach bound how much score the rest
of the budget can buy, and the node is dropped or cut in two at one threshold.

    state    the arrays that a search works in
    boxes    narrowing a box, and undoing that
    scoring  the forest's outputs at a point, and the goal
    leaves   gathering the leaves within reach, and filtering them
    curves   vector arithmetic on curves of gain against cost
    bound    building those curves from the leaves
    knapsack the most that they gain together, what that rules out, and the choice of threshold
    rules    linear inequalities and balls
    search   the depth-first loop

A local search supplies good answers early, which make the proof short.

    lines    the forest along one feature
    climb    moving one feature at a time
"""
