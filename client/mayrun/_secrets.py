"""Names of files that hold credentials. Uploads leave them behind, and the policy guards them."""

import re

_SECRET = re.compile(
    r"""(^|/)(
        \.env(rc|[._-][^/]*)? | [^/]+\.(env|pem|key|p12|pfx|jks|kdbx|keytab|tfstate|tfvars)
        | \.(aws|azure|ssh|gnupg|kube|docker|config|kaggle|git|streamlit|secrets?)
        | \.(netrc|pgpass|npmrc|pypirc|htpasswd|boto|s3cfg|my\.cnf|gitconfig|\w+_history)
        | \.[^/]*(token|credential|password|secret|key)[^/]*
        | id_(rsa|dsa|ecdsa|ed25519) | kubeconfig | kaggle\.json | environ | OAI_CONFIG_LIST[^/]*
        | ([\w-]*[_-])?(credentials?|creds|secrets?|passwords?|(api|access|private)[_-]?keys?
            |token|service[_-]?account([_-]key)?)(\.(json|ya?ml|toml|ini|cfg|conf|txt))?
    )(/|$)""",
    re.VERBOSE | re.IGNORECASE,
)


def is_secret(path: str) -> bool:
    """Takes a relative path with `/` between its names. All in a secret folder is secret."""
    return _SECRET.search(path) is not None
