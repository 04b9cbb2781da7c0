"""Runs the shipped ``.cu`` files on the host, behind a stand-in for CuPy. Never a GPU figure."""
