"""The house: it keeps rooms open, settles every game, and keeps the books."""
