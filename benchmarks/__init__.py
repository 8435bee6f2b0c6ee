"""`make bench`: the commands that users call, timed on small and large inputs."""
