# The image's one build step. It runs as root, with no network.
set -eu

python3 -m venv --without-pip --system-site-packages /opt/mayrun
python=/opt/mayrun/bin/python

echo 'sandbox:x:65532:65532::/home/sandbox:/bin/bash' >> /etc/passwd
echo 'sandbox:x:65532:' >> /etc/group
find / -xdev -type f -perm /6000 -exec chmod a-s {} +

# A read-only root can cache nothing later. Some packages ship files that are not meant to compile.
stdlib=$($python -c 'import os; print(os.path.dirname(os.__file__))')
$python -m compileall -qq -j 0 -x '/tests?/' "$stdlib" /opt/mayrun/lib || true
MPLCONFIGDIR=/opt/mayrun/matplotlib $python -c 'import matplotlib.pyplot, pandas, seaborn, sklearn'
chmod -R a+rX /opt/mayrun/matplotlib
