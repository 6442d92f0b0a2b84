"""Prompts, cues, responses and probe texts. No model, no store."""
