"""The machinery of `test_faults.py`: a tiny workspace, the operations on it, and ways to break them."""
