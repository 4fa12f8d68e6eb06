"""How each kind of result is shown: its card, what it adds to the panel, and its overlay."""
