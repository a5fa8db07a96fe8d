"""The SilverScript front end: sources, which the SDK compiles, and artifacts."""
