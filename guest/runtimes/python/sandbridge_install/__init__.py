"""Installs in two steps: a layer is built with what the libraries add to an environment, and is then placed in it.

The host lends a layer where it can. Otherwise the sandbox builds its own.
"""
