"""llama.cpp's own host code, built for this machine and joined to a library by the loopback driver."""
