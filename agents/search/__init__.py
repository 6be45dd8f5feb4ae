"""Best-first search over positions: the fair planner, and the solver that knows the stock."""
