"""Running calls on an NDIF server, as a few full jobs that outlive the client."""
