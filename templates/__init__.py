"""The covenant sources that ship with kforge."""
