"""tensan's pytest plugin, Jupyter kernel and sweep. The checks themselves are in C++."""
