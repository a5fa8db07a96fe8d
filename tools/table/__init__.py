"""Long runs of the house and the player against a real node. The tests run them in short."""
