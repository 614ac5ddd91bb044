"""Sandbridge for agent frameworks. Each module needs its framework, which the extra of that name installs."""
