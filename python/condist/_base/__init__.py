"""Argument checks, threads and the compiled core: what everything else rests on."""
