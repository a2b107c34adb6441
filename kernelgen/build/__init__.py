"""Compiles a source tree, for the chip or for the emulator."""
