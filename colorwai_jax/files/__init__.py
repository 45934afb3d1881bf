"""Reading and writing images, model folders and checkpoints."""
