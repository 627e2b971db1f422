"""Language workloads: a text, its tokens and a GPT."""
