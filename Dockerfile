ARG BASE=python:3.11-slim
FROM ${BASE}

# The dependencies alone first, so that an edit to the code rebuilds in seconds.
COPY pyproject.toml constraints.txt /src/
RUN python -c "import tomllib; print(*tomllib.load(open('/src/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /src/requirements.txt \
    && pip install --no-cache-dir -c /src/constraints.txt -r /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

# A new volume takes the mode of its mount point, so any user can write to these.
RUN mkdir -p -m 1777 /runs /cache /keys /keys/agent
ENV XDG_CACHE_HOME=/cache
USER 1000:1000
WORKDIR /runs
ENTRYPOINT ["palpilot"]
