"""What the worker, the task process and the projector all use: masking secrets, and outgoing HTTP."""
