"""HTTP in and out; the admin port and its console."""
