"""What is known of a model: its entry, revision, tokenizer, template and size."""
