"""The kinds of work that a plan is made of. Creating a stage does none of it."""
