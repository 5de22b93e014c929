# From the repository's root:
#   docker build -f es_plugin_config/deploy/Dockerfile -t qd-middleware:0.1.0 .

# Some dependencies have no wheel for some platforms, so the first stage has a compiler.
FROM python:3.11-bookworm AS build
COPY pyproject.toml README.md LICENSE /source/
COPY qd_middleware /source/qd_middleware
RUN python -m venv /opt/qd && /opt/qd/bin/pip install --no-cache-dir /source
# The embedder is part of the image, so that a container needs no way out to the internet.
RUN HF_HOME=/opt/qd/models /opt/qd/bin/hf download Xenova/all-MiniLM-L6-v2 \
        --revision 751bff37182d3f1213fa05d7196b954e230abad9 tokenizer.json onnx/model_quantized.onnx \
    && chmod -R a+rX /opt/qd

FROM python:3.11-slim-bookworm
COPY --from=build /opt/qd /opt/qd
RUN useradd --uid 10001 --create-home --home-dir /var/lib/qd qd
ENV PATH=/opt/qd/bin:$PATH HF_HOME=/opt/qd/models QD_STATE=/var/lib/qd
USER 10001
WORKDIR /var/lib/qd
EXPOSE 9210 9290
ENTRYPOINT ["qd"]
CMD ["serve", "--config", "/etc/qd/qd.toml", "--listen", "0.0.0.0:9210", "--admin", "0.0.0.0:9290", "--no-check"]
