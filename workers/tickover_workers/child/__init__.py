"""The task process. It runs models, tools and the operator's code, and reaches the store only by asking."""
