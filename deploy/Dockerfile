# One image for brokers and Python plugins. From the root of a clone:
#     docker build -f deploy/Dockerfile -t hookgate:0.1.0 .
FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY broker broker
COPY example_plugins example_plugins
COPY guards guards
COPY hosts hosts
COPY proto proto
COPY sdk/python sdk/python
RUN python -m venv /opt/hookgate && /opt/hookgate/bin/pip install --no-cache-dir ".[guards,notify,postgres]"

FROM python:3.12-slim
# tini reaps the processes that a supervised plugin leaves behind. Debian keeps only the latest
# version of a package, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --create-home hookgate
COPY --from=build /opt/hookgate /opt/hookgate
COPY example_plugins/python /opt/plugins
ENV PATH=/opt/hookgate/bin:$PATH
USER 10001:10001
WORKDIR /etc/hookgate
EXPOSE 7443 9090
ENTRYPOINT ["tini", "--"]
CMD ["hookgate", "serve", "--config", "/etc/hookgate/hookgate.toml", "--log-format", "json"]
