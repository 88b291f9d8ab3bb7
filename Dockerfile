FROM python:3.14-slim

# Set to 1 to include Chromium for web.render.
ARG RENDER=""

COPY . /source
RUN pip install --no-cache-dir "/source[oidc,postgres${RENDER:+,render}]" \
    && rm -rf /source \
    && if [ -n "$RENDER" ]; then \
        apt-get update && apt-get install -y --no-install-recommends chromium && rm -rf /var/lib/apt/lists/*; \
    fi \
    && useradd --create-home --uid 1000 lense \
    && install -d -o lense -m 700 /data

USER lense
ENV LENSE_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["lense"]
CMD ["serve", "--host", "0.0.0.0"]
