from sandbox.backends.description import Description, Isolation


class Jupyter(Description):
    name = "jupyter"
    implementation = "sandbox.backends.jupyter.backend:JupyterBackend"
    isolation = Isolation.CONTAINER
    keeps_state = True
    offers_datasets = True
    has_built_in_profile = True
    is_tested_on_demand = True
    shares_engine_with = "docker"
