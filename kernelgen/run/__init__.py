"""Runs a library through llama.cpp's Hexagon protocol."""
