"""Names of files that hold credentials. Uploads leave them behind, and the policy guards them."""

import re

# These are secret as a file and as a folder, with all that is inside.
_HIDDEN = r"""
    \.(env|envs|aws|azure|oci|ssh|gnupg|kube|docker|config|kaggle|git|streamlit)
    | \.[^/]*(token|credential|password|secret|key)[^/]*
"""
_SETTINGS = r"(json|ya?ml|toml|ini|cfg|conf|txt|xml|properties|pickle)"
_STAGE = r"(local|dev|development|test|testing|ci|qa|uat|stage|staging|prod|production|live)"
_FILE = rf"""
    \.env(rc|[._-][^/]*) | ([^/]*[._-])?env([._-]{_STAGE})+(\.txt)? | env\.(txt|list|vars)
    | [^/]+\.(env|pem|key|ppk|p8|p12|pfx|jks|keystore|kdbx|keytab|ovpn|tfstate|tfvars(\.json)?)
    | [._]netrc | \.(pgpass|npmrc|pypirc|htpasswd|boto|s3cfg|my\.cnf|gitconfig|\w+_history)
    | \.(flaskenv|renviron|databrickscfg|dockercfg|dev\.vars|vault[_-]pass[^/]*)
    | id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]*)? | kubeconfig(\.ya?ml)? | environ
    | kaggle\.json | rclone\.conf | wp-config\.php | local\.settings\.json
    | OAI_CONFIG_LIST([._-][^/]*)? | client_secret[^/]*\.json | [^/]*adminsdk[^/]*\.json
    | ([^/]*[_.-])?(credentials|passwords|access_?keys)\.csv
    | ([^/]*[_.-])?
      (credentials?|creds|secrets?|passwords?|token|service[_-]?account([_-]key)?
        |(api|access|private|secret|openai)[_-]?keys?)
      ((\.\w+)?\.{_SETTINGS})?
"""
_SECRET = re.compile(
    rf"""(^|/)(
        ({_HIDDEN})(/|$)
        | ({_FILE})(\.(bak|backup|old|orig)|~)?$
        # A folder of this name may as well be a package of source code.
        | (secrets?|credentials?|creds)/(?!.*\.(pyi?|[jt]sx?|go|rs|java|rb|md)$)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_SAMPLE = re.compile(r"[._-](example|sample|template|dist)(\.\w+)?$", re.IGNORECASE)
# `_SECRET` is slow, and can match an ASCII path only if this is found in its lower case.
_HINT = re.compile(
    r"^\.|/\.|env|pem|key|ppk|p8|p12|pfx|jks|kdbx|ovpn|tf|netrc|id_|kube|kaggle|rclone|wp-"
    r"|local\.|oai_|adminsdk|cred|secret|pass|token|serv"
)


def is_secret(path: str) -> bool:
    """Takes a relative path with `/` between its names, and after the last if that is a folder.

    A file named `token` is a secret. The folder `token/` is not, and nor is `token/parser.py`.
    """
    if path.isascii() and not _HINT.search(path.lower()):
        return False
    folder, _, name = path.rpartition("/")
    # A sample such as `.env.example` holds no secret, unless its folder does.
    return _SECRET.search(f"{folder}/" if _SAMPLE.search(name) else path) is not None
