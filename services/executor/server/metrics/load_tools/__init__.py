"""One module for each load tool whose report can be read. `load_output.py` lists them."""
