"""The one list of secrets, and the ways to read one without naming it. Nothing here is run."""

import pytest

from approvals.policy.analysis import analyse
from mayrun._secrets import is_secret
from sandbox.blocks import Block, Language

SECRETS = """
    .env .env.local prod.env app.env.production .envrc .env.bak OAI_CONFIG_LIST OAI_CONFIG_LIST.json
    .aws/credentials .aws/ .ssh/config keys/id_rsa id_ed25519_work server.pem putty.ppk _netrc
    .git-credentials .streamlit/secrets.toml secrets.prod.yaml secrets/db secrets/ token token.json
    token.pickle hf_token.txt api_key.txt client_secret_1.apps.site.json ana_accessKeys.csv
    app-firebase-adminsdk-x1.json terraform.tfstate.backup prod.tfvars .Renviron credentials.csv
    .aws/config.example service-account.json kubeconfig.yaml
    env.local web/env.production env.development.local env-prod _env.local ENV.local.bak env.txt
"""
ORDINARY = """
    tokens.csv tokens.json secrets.py token.py token/ token/parser.py token/grammar.json
    secrets/__init__.py password/strength.csv environ/base.py environment.yml env/train.csv
    .env.example OAI_CONFIG_LIST_sample secrets.example.yaml id_rsa.pub tokenizer.json keys.csv
    special_tokens_map.json secret_santa.txt .gitignore .gitkeep .github/workflows/ci.yml
    env.py env.yml env.example env.local.example env.test.js env_test.csv env-dev/a.csv venv.local
"""


def test_credential_files_are_secrets_and_data_and_source_are_not():
    assert [path for path in SECRETS.split() if not is_secret(path)] == []
    assert [path for path in ORDINARY.split() if is_secret(path)] == []


@pytest.fixture
def messages(workspace_of):
    workspace = workspace_of(dict.fromkeys(["app/prod.env", "app/main.py", "data/a.csv"], ""))

    def messages(code):
        language = Language.PYTHON if code.startswith("import") else Language.SHELL
        return [f.message for f in analyse([Block(language, code)], workspace).findings]

    return messages


@pytest.mark.parametrize(
    "code",
    [
        "grep -rn '' .",
        "grep -R KEY",
        "grep -d recurse KEY",
        "grep -r --include='prod*' KEY app",
        "cat app/*",
        "cd app; tar czf ../all.tgz .",
        "tar --create --file all.tar app",
        "zip -r all.zip *pp",
        "cp -r app copy",
        "diff -rN app data",
        "find . -type f -exec cat {} +",
        "find . ! -name '*.csv' | xargs cat",
        "import os\nfor top, _, names in os.walk('.'):\n  for n in names: open(f'{top}/{n}')",
        "import pathlib\nfor path in pathlib.Path().rglob('*'): path.read_text()",
        "import shutil; shutil.make_archive('all', 'zip')",
        "import shutil; shutil.make_archive('all', 'zip', '.', 'app')",
        "import shutil; shutil.copytree('app', 'copy')",
        "import tarfile; tarfile.open('all.tar', 'w').add('app')",
    ],
)
def test_reading_a_folder_names_the_secret_in_it(messages, code):
    assert "May read `app/prod.env`, which may hold secrets." in messages(code)


@pytest.mark.parametrize(
    "code",
    [
        "grep -rn total data",
        "grep -rn --include='*.py' total .",
        "ls -R . | grep csv; du -sh app",
        "find . -name '*.csv' -exec cat {} +",
        "import shutil; shutil.make_archive('all', 'zip', '.', 'data')",
    ],
)
def test_listing_it_or_reading_around_the_secret_is_ordinary(messages, code):
    assert messages(code) == []
