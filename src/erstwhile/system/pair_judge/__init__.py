"""The pair judge: a small local model that says whether a later sentence replaces an earlier one."""

from pathlib import Path

# What the project trained: the layers that the head reads, its weights and bias, and a threshold for each label.
HEAD = Path(__file__).with_name("head.npz")
# The screen's terms, weights and threshold.
SCREEN = Path(__file__).with_name("screen.npz")
