"""Prompts, cues, responses and probe texts. Nothing here needs a model or a store.

The response reader is the largest part. To follow it, start at `response.py`, then `answers.py`.
"""
