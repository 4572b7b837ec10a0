"""Fetches the toolchain and builds the native parts, for setup.py and the Makefile."""
