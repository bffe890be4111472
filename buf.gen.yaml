version: v2
inputs:
  - directory: protocol/wire
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: protocol/wire
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-grpc]
    out: protocol/wire
    opt: paths=source_relative
