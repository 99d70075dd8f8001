from sandbox.backends.description import Description, Isolation


class Docker(Description):
    name = "docker"
    implementation = "sandbox.backends.docker.backend:DockerBackend"
    isolation = Isolation.CONTAINER
    grants_hosts = True
    offers_datasets = True
