"""What can be done with a memory. The command line, the server and the hooks all call this."""
