# Copy this to /etc/grafana/provisioning/dashboards/kurz.yaml, and dashboard.json to the folder that it names.
apiVersion: 1
providers:
  - name: kurz-clicks
    type: file
    options:
      path: /var/lib/grafana/dashboards/kurz
