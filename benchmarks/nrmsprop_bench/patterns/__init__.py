"""The study of Rprop against backpropagation, with its own tables and training loop."""
