"""Colour spaces, differences, palettes, codebooks and SSIM."""
