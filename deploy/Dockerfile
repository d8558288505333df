# From the root of the repository:  docker build -f deploy/Dockerfile -t gyre .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The certificates are for S3, and /tmp is for input that several processes must read.
RUN CGO_ENABLED=0 go build -trimpath -o /image/gyre ./cmd/gyre \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/gyre"]
