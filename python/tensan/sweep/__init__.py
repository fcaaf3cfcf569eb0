"""`tensan sweep`: searches Python modules for faults. docs/sweep.md describes the method."""
