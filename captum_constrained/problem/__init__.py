"""What is asked: the layout of a row, the allowed set, the goal, the distance and the budget."""
