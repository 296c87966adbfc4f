"""What every explainer promises, for every kind of input. See `cases.py` to add one."""
