"""What is not particular to cotdyn: files, hashes, messages, signals, this machine and the hub."""
