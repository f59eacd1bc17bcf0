"""The embedded model: its weights, and the llama.cpp server that runs them."""
