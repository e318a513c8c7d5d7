# One image for every role. Build it from the repository's root:
#     docker build --file workers/Dockerfile --tag tickover .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY store store
COPY schedules schedules
COPY workers workers
COPY tickover tickover
RUN python -m venv /opt/tickover \
    && /opt/tickover/bin/pip install --no-cache-dir --constraint constraints.txt ".[all]"

FROM python:3.11-slim
# A volume mounted at /project/.tickover takes its owner from this folder.
RUN useradd --uid 10001 --create-home tickover \
    && install --directory --owner tickover --group tickover /project/.tickover
COPY --from=build /opt/tickover /opt/tickover
ENV PATH=/opt/tickover/bin:$PATH
USER 10001
WORKDIR /project
ENTRYPOINT ["tickover"]
CMD ["worker"]
