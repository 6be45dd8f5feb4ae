"""Numbers that describe positions and moves, for the observations, the policies and the searches.

To find a feature, search this package for the last part of its name. The module that declares its scale and
meaning also computes it. `declarations` explains how features are declared.

| Features of | Start at |
|---|---|
| a move and a position, for the move-scoring policy | `dense_rows` |
| the `"menu"` observation | `menu_rows` and `menu` |
| the hand-written scores | `measures` |
| the learned value | `sparse` |

`runs` and `stacks` hold a position in the form from which the features of all its moves are computed.

Stored weights depend on the exact value of every feature. To change one, add a new feature set.
"""
