"""Mutation testing: the program behind ci/mutate."""
