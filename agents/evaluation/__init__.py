"""Deals in, a result file out: playing an agent or the solver, on any number of workers."""
