"""The live Python interpreter.

A new sandbox has no bytecode cache of ours, so `serve` imports only what every cell needs, and that
imports little of the standard library. Everything else is loaded when a cell first calls for it.
"""
