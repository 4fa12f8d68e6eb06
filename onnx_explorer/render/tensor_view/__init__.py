"""A tensor's statistics, cells and pictures: for a card, for the browser, and for matplotlib."""
