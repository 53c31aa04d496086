"""The agent's results as sections, for the page and the terminal."""
