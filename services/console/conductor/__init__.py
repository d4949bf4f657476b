"""Advances pipelines.

`procedure.next_action` is a pure function from a group's stored state to its next action, and
`group_loop` performs that action and stores the result. Each kind of pipeline has a folder, whose
`steps` module implements `kind.Kind`. `conductor` holds the leases of this console's pipelines.
"""
