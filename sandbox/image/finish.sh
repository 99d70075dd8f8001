# Turns a base and the unpacked wheels into the image. It runs as root, with no network.
set -eu
export PATH="$PATH:/usr/sbin:/sbin"

python3 -m venv --without-pip --system-site-packages /opt/mayrun
python=/opt/mayrun/bin/python

echo 'sandbox:x:65532:65532::/home/sandbox:/bin/bash' >> /etc/passwd
echo 'sandbox:x:65532:' >> /etc/group
find / -xdev -path /opt/mayrun -prune -o -type f -perm /6000 -exec chmod a-s {} +

# Debian's packages that were unpacked, and not installed, have yet to do this.
if [ -d /var/lib/dpkg/status.d ] && [ ! -e /etc/ca-certificates.conf ]; then
    (cd /usr/share/ca-certificates && find mozilla -name '*.crt') > /etc/ca-certificates.conf
    update-ca-certificates
    ldconfig
fi

# pandas changes its defaults when it finds these packages, and everyday code then breaks.
cat >> /opt/mayrun/lib/python3.11/site-packages/pandas/__init__.py <<'END'

# pyarrow's strings cannot be reshaped, and XlsxWriter cannot append to a workbook.
set_option("mode.string_storage", "python")
set_option("io.excel.xlsx.writer", "openpyxl")
# The warning recommends calamine, whose presence makes every read of an .xlsx warn.
__import__("warnings").filterwarnings("ignore", "The xlrd engine is deprecated")
END

# A read-only root can cache nothing later. Some packages ship files that are not meant to compile.
stdlib=$($python -c 'import os; print(os.path.dirname(os.__file__))')
$python -m compileall -qq -j 0 -x '/tests?/' "$stdlib" /opt/mayrun/lib || true
export MPLCONFIGDIR=/opt/mayrun/matplotlib
$python -m mayrun_fonts
$python -c 'import matplotlib.pyplot, pandas, seaborn, sklearn'
chmod -R a+rX $MPLCONFIGDIR
