"""Specs: TOML files, parsed once into frozen values."""
