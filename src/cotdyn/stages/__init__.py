"""The stages take typed rows and an engine, and give records. They know no run, path or store.

The last stage, judging, has the package `judges` to itself.
"""
