"""``resampling="disjoint"``: the terms over new training sets."""
