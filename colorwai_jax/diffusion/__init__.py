"""Denoising diffusion: schedules and samplers for arrays of any shape, and a UNet for images."""
