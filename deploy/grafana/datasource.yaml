# Copy this to /etc/grafana/provisioning/datasources/kurz.yaml, and set the two variables in Grafana's environment.
apiVersion: 1
datasources:
  # The dashboard offers the Infinity data sources that have "kurz" in their name.
  - name: kurz
    uid: kurz
    type: yesoreyeram-infinity-datasource
    access: proxy
    # The address of the REST API, without /v1 or a final slash.
    url: ${KURZ_API_URL}
    jsonData:
      auth_method: bearerToken
      # Keeps a query from sending the key to any other host.
      allowedHosts: ["${KURZ_API_URL}"]
      customHealthCheckEnabled: true
      customHealthCheckUrl: /v1/stats
    # Grafana stores this encrypted, and never sends it to a browser.
    secureJsonData:
      bearerToken: ${KURZ_STATS_KEY}
