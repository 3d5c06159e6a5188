"""Tracing a published number to all that made it, and checking every link on the way."""
