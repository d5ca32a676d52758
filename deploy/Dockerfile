# From the workspace's root: docker build -f deploy/Dockerfile -t deskbell .
# In a project that `deskbell new --git URL` has made, also copy .dockerignore, and pass
# --build-arg PROGRAM=its-name --build-arg FEATURES=
FROM rust:1.95-bookworm AS build
ARG PROGRAM=deskbell
ARG FEATURES=deskbell/temporal
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin "$PROGRAM" --features "$FEATURES" && cp "target/release/$PROGRAM" /deskbell

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /desk --create-home desk \
    && install -d -o desk -m 700 /desk/.deskbell
COPY --from=build /deskbell /usr/local/bin/deskbell
USER 10001
# Mount the configuration as /desk/deskbell.toml.
WORKDIR /desk
VOLUME /desk/.deskbell
EXPOSE 8080
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["deskbell"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
