"""Turns CUDA C++ into loadable images, with NVRTC or the host's C++ compiler, and caches them."""
