"""Flows: agents, functions and people working together, each step a task of its own.

    journal + finished children ──▶ Progress ──▶ planner ──▶ Plan ──▶ spawn and wait, or end

A flow's task wakes when a step ends, plans again from the start, spawns what is missing and waits.
Planning is pure and does not depend on the order in which steps ended, so a crash, a requeue and a
snapshot are all the same thing: planning from the results so far.
"""
