ARG BASE=python:3.11-slim
FROM ${BASE}

# The dependencies alone first, so that an edit to the code rebuilds in seconds.
COPY pyproject.toml constraints.txt /src/
RUN python -c "import tomllib; print(*tomllib.load(open('/src/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /src/requirements.txt \
    && pip install --no-cache-dir -c /src/constraints.txt -r /src/requirements.txt
COPY . /src
# numba's cache goes by the times of source files, and an image may keep only whole seconds.
RUN pip install --no-cache-dir --no-deps /src \
    && python -P -c "import arena, os, pathlib; [os.utime(it, (int(it.stat().st_mtime),) * 2) for it in pathlib.Path(arena.__path__[0]).rglob('*.py')]"

# A new volume takes the mode of its mount point, so any user can write to these.
RUN mkdir -p -m 1777 /runs /cache /keys /keys/agent
ENV XDG_CACHE_HOME=/cache
USER 1000:1000
WORKDIR /runs

# A tiny run compiles the arena and the pilots. A new cache volume starts as a copy of /cache.
RUN palpilot run --dir /tmp/first --generations 1 --speed 1000 --agents 1 --set interval=1 \
    --set population=2 --set closing_trials=2 --set trial_seconds=1 --set play_seconds=0 \
    && python -c "import shutil; shutil.rmtree('/tmp/first')"
ENTRYPOINT ["palpilot"]
