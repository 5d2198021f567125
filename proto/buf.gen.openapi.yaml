# Apart from buf.gen.yaml because it reads only the services that have REST routes.
version: v2
inputs:
  - directory: proto
    paths:
      - proto/kurz/v1/analytics_service.proto
      - proto/kurz/v1/click_service.proto
      - proto/kurz/v1/control_service.proto
      - proto/kurz/v1/conversion_service.proto
      - proto/kurz/v1/member_service.proto
      - proto/kurz/v1/event_service.proto
      - proto/kurz/v1/link_service.proto
      - proto/kurz/v1/report_service.proto
      - proto/kurz/v1/transfer_service.proto
plugins:
  - local: .bin/protoc-gen-openapiv2
    out: gen/openapi
    strategy: all
    opt:
      - allow_merge=true
      - merge_file_name=kurz
      - json_names_for_fields=false
      - openapi_naming_strategy=simple
      - openapi_configuration=proto/openapi.yaml
