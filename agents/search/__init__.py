"""Search: afterstates, the planner that chooses among them, win probabilities, and the solver.

Other packages pass boards in and get boards and actions back. A value is a function from a batch of boards
to their logits. The engine's position records are used only inside the kernels here.
"""
