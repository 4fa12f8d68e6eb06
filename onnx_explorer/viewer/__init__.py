"""What an interactive view shows and what can be asked of it, apart from the host that displays it."""
