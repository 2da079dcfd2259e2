"""Runners, the gate, and the review of what it holds."""
