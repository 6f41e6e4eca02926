"""What the graph's local Commands run, on the operator's machine.

A step is a function of its typed arguments and a `Context`, and what it returns becomes the Command's `stdout`. It
checks its own result, and can be killed and run again. A step of the whole cluster says in its module's `EFFECT` what
it does, for `plan`; the effects of a node's steps are in the decision.
"""
