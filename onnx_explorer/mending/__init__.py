"""From a model that lost accuracy with its precision to one that is good enough: `ox.mend`."""
