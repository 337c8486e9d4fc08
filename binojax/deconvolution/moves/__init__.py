"""The Metropolis moves that know about peaks."""
