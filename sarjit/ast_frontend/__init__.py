"""An abstract interpreter that turns a Python function into a typed graph of operations."""
