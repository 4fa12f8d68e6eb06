"""Models and results as HTML, SVG and plots."""
