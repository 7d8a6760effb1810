# One image for every service and command. Build it from the project's root.
FROM python:3.11.14-slim-bookworm AS base
ENV PATH=/opt/tagstream/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/tagstream \
    TAGSTREAM_SNAPSHOTS=/var/lib/tagstream \
    PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /src
ENV UV_CONSTRAINT=requirements.lock UV_PYTHON=/opt/tagstream/bin/python UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml requirements.lock ./
RUN pip install --no-cache-dir --constraint requirements.lock --target /opt/uv uv
RUN python -m venv --without-pip /opt/tagstream
# The dependencies come first, so that a change to the source does not fetch them again.
RUN /opt/uv/bin/uv pip install --requirement pyproject.toml --extra encoder
RUN /opt/uv/bin/uv pip install --target /opt/launcher cryptography psutil py-rattler pyyaml
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .
# spaCy's models, for answers and for `--tagger spacy`. What fetches them stays in this stage.
RUN PYTHONPATH=/opt/launcher python -m deploy.local models

FROM base
RUN useradd --uid 10001 --create-home tagstream && install --directory --owner tagstream /var/cache/tagstream /var/lib/tagstream
COPY --from=build /opt/tagstream /opt/tagstream
USER 10001
WORKDIR /home/tagstream
COPY examples/sample.jsonl ./
# On a processor of another kind the kernels are compiled again at the start, so their cache is this user's.
# Under another user or a read-only root, it is still read.
RUN python -m tagstream.warm_up
# A sentence encoder to put in this user's Hugging Face cache, so that no container has to download it.
ARG ENCODER=
RUN [ -z "$ENCODER" ] || python -c "import sys, tagstream.text.encoder as e; e.load_encoder(sys.argv[1])" "$ENCODER"
ENTRYPOINT ["tagstream"]
CMD ["--help"]
