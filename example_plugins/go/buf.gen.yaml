# `go generate` writes the stubs in pb/. The proto names no Go package, so the M options do.
version: v2
clean: true
inputs:
  - directory: ../../proto
    paths:
      - ../../proto/hookgate/v1/event.proto
      - ../../proto/hookgate/v1/plugin.proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: pb
    opt: &options
      - module=hookgate.example/limit_searches/pb
      - Mhookgate/v1/event.proto=hookgate.example/limit_searches/pb
      - Mhookgate/v1/plugin.proto=hookgate.example/limit_searches/pb
  - local: [go, tool, protoc-gen-go-grpc]
    out: pb
    opt: *options
