"""The request handlers, with one module for each page or set of related pages."""
