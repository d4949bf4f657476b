"""The drivers, each of which is one way of running subjects. `config/drivers.py` lists them."""
