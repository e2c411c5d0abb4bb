"""The transports, written once for httpx and httpx2, and for sync and async.

The two libraries have the same API and distinct classes. This package is typed against
httpx, and takes every class from a `Library` at run time.
"""
