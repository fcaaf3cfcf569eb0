"""The work behind `pytest --tensan`."""
