"""Starts the live Python interpreter, which takes cells from the guest on descriptor 3."""

from sandbridge_kernel import serve

serve.main()
