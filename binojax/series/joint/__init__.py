"""One number of peaks and one free energy for a whole series."""
