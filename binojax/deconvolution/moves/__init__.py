"""The Metropolis moves that know about peaks.

Each is `move(density, rung, uniforms, position) -> Sweep`. They take uniform numbers and not a key,
because one draw for a whole sweep is far cheaper than one for each move.
"""
