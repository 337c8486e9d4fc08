"""Line shapes, backgrounds, noise, priors and simulation. Knows no sampler."""
