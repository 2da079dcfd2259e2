"""The console and the gateway. Like the command line, they call the workspace and add only reading and showing."""
