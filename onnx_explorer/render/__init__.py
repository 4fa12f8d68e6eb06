"""Text, HTML, SVG and plots."""
