"""The games themselves: cards, rules, moves, deals and the compiled kernels that play them."""
