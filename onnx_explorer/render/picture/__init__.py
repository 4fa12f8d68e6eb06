"""A scene as SVG, as an image in a notebook, and as JSON for the browser."""
