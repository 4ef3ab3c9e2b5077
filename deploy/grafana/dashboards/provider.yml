apiVersion: 1
providers:
  - name: howsure
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
