# It needs a Secret named mayrun, with DATABASE_URL, REDIS_URL and MAYRUN_PUBLIC_URL.
resources: [namespace.yaml, volumes.yaml, web.yaml, runner.yaml]
