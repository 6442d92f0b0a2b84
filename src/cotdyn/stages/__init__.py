"""The stages: typed rows and an engine in, records out. They know no run, path or store. `judges` is the last one."""
