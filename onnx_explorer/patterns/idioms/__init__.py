"""Well-known functions, such as LayerNorm or attention, however an exporter spelt them out."""
