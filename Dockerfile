# Any glibc image with Python 3.11 to 3.14 and its venv module. CEL has no wheel for musl, so not Alpine.
ARG BASE=python:3.13-slim

FROM ${BASE} AS wheel
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY deploy/build-requirements.txt ./
RUN python3 -m venv /opt/build \
 && /opt/build/bin/pip install --require-hashes --only-binary :all: -r build-requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY worker worker
RUN /opt/build/bin/hatchling build --target wheel --directory /dist

FROM ${BASE} AS environment
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements.txt /src/
# Wheels only: building from source would fetch a build backend that no hash covers.
RUN python3 -m venv /opt/usher \
 && /opt/usher/bin/pip install --require-hashes --only-binary :all: -r /src/requirements.txt
COPY --from=wheel /dist /dist
RUN /opt/usher/bin/pip install --no-index --no-deps /dist/*.whl \
 && /opt/usher/bin/pip check \
 && /opt/usher/bin/pip uninstall --yes pip

FROM ${BASE}
LABEL org.opencontainers.image.title="Usher" \
      org.opencontainers.image.description="Run any kind of Kubernetes job under Kueue" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=environment /opt/usher /opt/usher
# pip has compiled the bytecode, and nothing is written at run time.
ENV PATH=/opt/usher/bin:$PATH HOME=/ PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# A number, as the kubelet cannot check a name against runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["usher"]
CMD ["--help"]
