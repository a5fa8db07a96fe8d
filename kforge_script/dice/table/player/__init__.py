"""The player: choosing a room, betting on it, and finishing a game after a crash."""
