"""The data-generating process: its expression language, and sampling from it."""
