"""Advances pipelines.

`procedure.step` is a pure function from a pipeline's stored state to the next action.
`performer` carries an action out by calling the other services, and `tenure` stores the result.
"""
