# Build it from the checkout's root: docker build --file deploy/Dockerfile .
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
FROM ${PYTHON_IMAGE}
COPY . /source
RUN python3 -m venv /opt/mayrun \
    && /opt/mayrun/bin/pip install --quiet --no-cache-dir --constraint /source/requirements.lock \
        "/source[azure,kubernetes,postgresql,redis,s3]" \
    && install --directory --owner 10001 --group 10001 --mode 700 /data /data/files
ENV PATH=/opt/mayrun/bin:$PATH HOME=/tmp MAYRUN_DATA=/data MAYRUN_LOG_FORMAT=json
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["mayrun"]
CMD ["serve", "--host", "0.0.0.0"]
