"""The only code of Burnish that the sandbox sees. It imports nothing but itself and the standard library."""
