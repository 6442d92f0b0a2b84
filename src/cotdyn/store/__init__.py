"""How records lie on disk, and joining them."""
