apiVersion: 1
providers:
  - name: callgauge
    type: file
    folder: callgauge
    options:
      # The folder beside this file. Change it if Grafana keeps its provisioning elsewhere.
      path: /etc/grafana/provisioning/dashboards/callgauge
