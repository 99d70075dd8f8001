"""Which shell commands are ordinary, how they take their arguments, and why others are not."""

from dataclasses import dataclass

from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import by_word
from approvals.policy.findings import Category


@dataclass(frozen=True, eq=False)
class Usage:
    """Options are listed with spaces between them. An option that is not listed takes no value."""

    operands: Access | None = Access.READ  # None when they are plain text
    text: str = ""  # options whose value is plain text
    flags: str = ""  # long options with one dash, which would otherwise be read as letters
    reads: str = ""  # options whose value is a file to read
    writes: str = ""
    refused: str = ""  # options that run a program, change a file in place, or hide the paths
    script: str = ""  # the first operand is a pattern or a program, unless one of these gives it
    second_is_output: bool = False


_TEXT = Usage(None)
_READER = Usage(refused="--files0-from")
_GREP = Usage(
    text="-e -m -A -B -C --regexp --max-count --include --exclude --exclude-dir --context"
    " -d --directories",
    reads="-f --file --exclude-from",
    script="-e --regexp -f --file",
)
_AWK = Usage(text="-F -v", refused="-f -i -E -l -e -W -o -p -d -D --", script="-f")
_BY_NAMES = {
    "echo true false : sleep seq expr basename dirname pwd exit return break continue": _TEXT,
    "tr free nproc uptime wait yes cal numfmt which type": _TEXT,
    "printf": Usage(None, refused="-v"),
    "date": Usage(None, text="-d --date", reads="-f -r --file --reference", refused="-s --set"),
    "cat tac rev wc zcat bzcat xzcat cksum md5sum sha1sum sha256sum sha512sum strings": _READER,
    "comm cmp expand unexpand tsort zipinfo bc": _READER,
    "head tail": Usage(text="-n -c --lines --bytes"),
    "cut": Usage(text="-d -f -c -b --delimiter --fields --characters --output-delimiter"),
    "paste": Usage(text="-d --delimiters"),
    "join": Usage(text="-t -1 -2 -j -a -v -e -o"),
    "column": Usage(text="-s -c -o -N -R --separator --output-separator --table-columns"),
    "nl": Usage(text="-b -n -s -w -v -i"),
    "fold fmt base64": Usage(text="-w --width --wrap"),
    "od hexdump": Usage(text="-A -N -n -t -j -e"),
    "diff": Usage(text="-U -C -W -I -x --label", reads="-X --from-file --to-file"),
    "file": Usage(text="-F", refused="-C -f -m --compile --files-from --magic-file"),
    "iconv": Usage(text="-f -t --from-code --to-code", writes="-o --output"),
    "shuf": Usage(text="-n -i --head-count", reads="--random-source", writes="-o --output"),
    "sort": Usage(
        text="-t -k -S --key --field-separator",
        reads="-T --temporary-directory --random-source",
        writes="-o --output",
        refused="--compress-program --files0-from",
    ),
    "uniq": Usage(text="-f -s -w", second_is_output=True),
    "xxd": Usage(text="-l -c -s -g", second_is_output=True),
    "grep egrep fgrep zgrep": _GREP,
    "awk gawk mawk": _AWK,
    "sed": Usage(text="-e --expression", refused="-f --file", script="-e --expression"),
    "jq": Usage(text="--indent", refused="-f -L --from-file --rawfile --slurpfile", script="-f"),
    "ls": Usage(Access.LOOK, text="-I -w --ignore"),
    "du df": Usage(Access.LOOK, text="-d -B --max-depth --exclude", refused="--files0-from -X"),
    "stat": Usage(Access.LOOK, text="-c --format --printf"),
    "tree": Usage(Access.LOOK, text="-L -P -I", writes="-o"),
    "mkdir touch realpath readlink test": Usage(Access.LOOK),
    "tee": Usage(Access.WRITE),
    "cp": Usage(refused="-s -l -t --symbolic-link --link --target-directory --remove-destination"),
    "split": Usage(text="-l -b -n -a -C --lines --additional-suffix", refused="--filter"),
    "gzip gunzip bzip2 bunzip2 xz unxz": Usage(),
    "unzip": Usage(text="-d -P", refused="-:"),
    "zip": Usage(
        text="-P -n -t -Z -s --password",
        reads="-b --temp-path",
        writes="-O -lf --out --output-file --logfile-path",
        refused="-m -T -d -@ --move --test --unzip-command --delete",
    ),
    "sqlite3 ps": _TEXT,  # their options follow grammars of their own
    "read": Usage(None, text="-d -n -p -t"),
    "mapfile readarray": Usage(None, text="-d -n -s -O", refused="-C -c -u"),
    "pdftotext pdfinfo": Usage(text="-f -l -enc -eol", flags="-layout -raw -nopgbrk"),
    "cd": Usage(None),
}
USAGES = {name: usage for names, usage in _BY_NAMES.items() for name in names.split()}

_RISKS = [
    (
        Category.NETWORK,
        "reaches the network",
        """curl wget nc ncat netcat socat ssh scp sftp rsync ftp telnet ping dig nslookup host nmap
        git gh aws gcloud gsutil az kubectl psql mysql mongosh redis-cli http mail sendmail
        openssl kaggle rclone traceroute""",
    ),
    (
        Category.INSTALL,
        "installs packages",
        """pip pipx uv uvx conda mamba micromamba poetry pipenv easy_install apt apt-get dpkg apk
        yum dnf brew npm npx yarn gem cargo snap ensurepip venv""",
    ),
    (
        Category.DESTRUCTIVE,
        "deletes, moves or changes files",
        "rm rmdir unlink shred mv rename truncate dd chmod chown chgrp mkfs patch install dos2unix",
    ),
    (
        Category.ENVIRONMENT,
        "reveals the environment or details of the machine",
        "env printenv compgen history whoami id hostname uname getent ifconfig ip",
    ),
    (
        Category.DYNAMIC_CODE,
        "runs code that is not analysed",
        "eval source . exec alias trap perl ruby node php lua Rscript R zsh ksh",
    ),
    (Category.OUTSIDE_WORKSPACE, "can lead outside the workspace", "ln mount mktemp chroot"),
    (
        Category.PROCESS,
        "starts or controls other programs",
        """sudo su nohup setsid kill pkill killall crontab at systemctl service docker make gcc
        java screen tmux watch parallel disown""",
    ),
]
RISKS = {name: (category, reason) for category, reason, names in _RISKS for name in names.split()}

# Refused options whose effect has a category. The others are unrecognised.
OPTION_RISKS = by_word(
    {
        """sort:--compress-program split:--filter zip:{-T,--test,--unzip-command}
        {mapfile,readarray}:-C find:{-execdir,-ok,-okdir}
        tar:{--to-command,--use-compress-program,--checkpoint-action,-I}
        """: (Category.PROCESS, "starts another program"),
        "tar:{--remove-files,--delete} cp:--remove-destination": (
            Category.DESTRUCTIVE,
            "deletes or replaces files",
        ),
        "cp:{-s,-l,--symbolic-link,--link} unzip:-: tar:{-P,--absolute-names}": (
            Category.OUTSIDE_WORKSPACE,
            "can lead outside the workspace",
        ),
    }
)
