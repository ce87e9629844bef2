FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md ./
COPY shared shared
COPY coordinator coordinator
COPY participant participant
COPY fedvigil fedvigil
RUN python -m venv --without-pip /opt/fedvigil \
    && pip --python /opt/fedvigil/bin/python install --no-cache-dir --constraint requirements.txt .

FROM python:3.14-slim AS service
# LightGBM needs OpenMP. A new volume takes its owner from the folder that it is mounted on.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /state fedvigil \
    && install -d -o fedvigil -m 700 /state /secrets
COPY --from=build /opt/fedvigil /opt/fedvigil
ENV PATH=/opt/fedvigil/bin:$PATH FEDVIGIL_HOME=/state
WORKDIR /state
USER 10001
CMD ["fedvigil", "--help"]

# Only for docker-compose.yml: fills each service's volume.
FROM service AS example
USER root
RUN install -d -o fedvigil -m 700 /banks/north /banks/south /banks/west
COPY deploy/example /example
USER 10001

# Last, so that a plain `docker build` gives the service.
FROM service
