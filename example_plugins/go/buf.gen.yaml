# `go generate` writes the stubs in pb/.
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
    opt: module=hookgate/v1
  - local: [go, tool, protoc-gen-go-grpc]
    out: pb
    opt: module=hookgate/v1
