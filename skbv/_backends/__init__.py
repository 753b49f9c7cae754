"""Backends compute replicates: by refitting, or through a fast path."""
