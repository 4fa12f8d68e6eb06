"""What each weight and activation of less precision does to the outputs, alone."""
