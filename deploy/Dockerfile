# One image for the receiver, the workers and Redis. Trials run in another: see builder.Dockerfile.
#   docker build -t xla-bisect -f deploy/Dockerfile .
# BASE is any image with apt whose python3 is 3.11 or newer.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git patch python3 python3-venv redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --non-unique --create-home xla-bisect \
    && install -d -o xla-bisect -g xla-bisect -m 700 /var/lib/xla-bisect \
    && python3 -m venv /opt/xla-bisect
ENV PATH=/opt/xla-bisect/bin:/usr/local/bin:/usr/bin:/bin PIP_NO_CACHE_DIR=1

# A stage of its own, so that the libraries are installed again only when their list changes.
FROM system AS requirements
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

FROM system AS libraries
WORKDIR /usr/src/xla-bisect
COPY --from=requirements /requirements.txt .
COPY requirements.lock .
RUN pip install -c requirements.lock -r requirements.txt
ENV XLA_BISECT_STATE=/var/lib/xla-bisect
EXPOSE 8080
CMD ["xla-bisect", "serve", "--host", "0.0.0.0"]

FROM libraries
COPY . .
RUN pip install -c requirements.lock . && install deploy/health.py /opt/xla-bisect/bin/xla-bisect-health
USER xla-bisect
WORKDIR /var/lib/xla-bisect
