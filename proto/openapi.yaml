# What the OpenAPI description says beyond the protos.
openapiOptions:
  file:
    - file: kurz/v1/analytics_service.proto
      option:
        info:
          title: kurz
          description: Create short links and read their clicks. Errors are google.rpc.Status.
          version: v1
          license:
            name: Apache-2.0
        securityDefinitions:
          security:
            Bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: '"Bearer " and then the key.'
        security:
          - securityRequirement:
              Bearer: {}
  method:
    - method: kurz.v1.LinkService.CreateLink
      option:
        parameters:
          headers:
            - name: Idempotency-Key
              type: STRING
              description: Up to 255 printable ASCII characters. Makes the request safe to repeat for 24 hours.
        responses:
          "201":
            description: The link.
            schema:
              jsonSchema:
                ref: .kurz.v1.Link
    - method: kurz.v1.ControlService.CreateWorkspace
      option:
        responses:
          "201":
            description: The workspace.
            schema:
              jsonSchema:
                ref: .kurz.v1.Workspace
    - method: kurz.v1.ControlService.CreateKey
      option:
        responses:
          "201":
            description: The key.
            schema:
              jsonSchema:
                ref: .kurz.v1.Key
    - method: kurz.v1.ControlService.CreateDomain
      option:
        responses:
          "201":
            description: The domain.
            schema:
              jsonSchema:
                ref: .kurz.v1.Domain
    - method: kurz.v1.MemberService.CreateInvitation
      option:
        responses:
          "201":
            description: The invitation, with its URL.
            schema:
              jsonSchema:
                ref: .kurz.v1.Invitation
    - method: kurz.v1.EventService.CreateWebhook
      option:
        responses:
          "201":
            description: The webhook.
            schema:
              jsonSchema:
                ref: .kurz.v1.Webhook
    - method: kurz.v1.ReportService.CreateReport
      option:
        responses:
          "201":
            description: The report, with its URL.
            schema:
              jsonSchema:
                ref: .kurz.v1.Report
    - method: kurz.v1.ConversionService.CreateConversion
      option:
        responses:
          "201":
            description: The conversion, also for a repeat.
            schema:
              jsonSchema:
                ref: .kurz.v1.Conversion
    - method: kurz.v1.ClickService.WatchClicks
      option:
        produces: [text/event-stream, application/json]
        responses:
          "200":
            description: Server-sent events. The data of each is a Click as JSON; that of an event named error, which is the last, is a Status.
            schema:
              jsonSchema:
                ref: .kurz.v1.Click
    - method: kurz.v1.AnalyticsService.ExportStats
      option:
        produces: [text/csv, application/json]
        responses:
          "200":
            description: The CSV file.
            schema:
              jsonSchema:
                type: [STRING]
                format: binary
    - method: kurz.v1.AnalyticsService.ExportClicks
      option:
        produces: [text/csv, application/json]
        responses:
          "200":
            description: The CSV file.
            schema:
              jsonSchema:
                type: [STRING]
                format: binary
    - method: kurz.v1.AnalyticsService.ExportMisses
      option:
        produces: [text/csv, application/json]
        responses:
          "200":
            description: The CSV file.
            schema:
              jsonSchema:
                type: [STRING]
                format: binary
    - method: kurz.v1.LinkService.GetLinkQr
      option:
        produces: [image/png, image/svg+xml, application/json]
        responses:
          "200":
            description: The image.
            schema:
              jsonSchema:
                type: [STRING]
                format: binary
