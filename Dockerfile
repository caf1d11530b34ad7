# Untested: no container engine has built this. docs/guides/server.md says how it is meant to be used.
FROM python:3.13-slim

RUN useradd --create-home --uid 1000 erstwhile && install -d -o erstwhile -m 700 /data

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgres]' && rm -r /source

USER erstwhile
# The two models (353 MB) are fetched in the background on first need, and kept with the rest.
ENV ERSTWHILE_HOME=/data HF_HOME=/data/models
VOLUME /data
EXPOSE 7342

HEALTHCHECK --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7342/health', timeout=10)"]
CMD ["erstwhile", "serve", "--http", "--host", "0.0.0.0"]
