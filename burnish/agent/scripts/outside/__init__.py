"""The pytest process. It trusts the tests, and nothing that comes out of the sandbox."""
