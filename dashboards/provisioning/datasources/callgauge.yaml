# Grafana fills in CALLGAUGE_URL, such as http://127.0.0.1:4319, and CALLGAUGE_READ_TOKEN from its own environment.
# The names have no braces: with them Grafana expands a value twice, which breaks a token that holds a dollar sign.
# The token goes as a plain header, so that this also works for a server that has none.
apiVersion: 1
datasources:
  - name: callgauge
    uid: callgauge
    type: yesoreyeram-infinity-datasource
    access: proxy
    url: $CALLGAUGE_URL
    jsonData:
      httpHeaderName1: Authorization
      allowedHosts:
        - $CALLGAUGE_URL
      customHealthCheckEnabled: true
      customHealthCheckUrl: $CALLGAUGE_URL/api/echo
    secureJsonData:
      httpHeaderValue1: Bearer $CALLGAUGE_READ_TOKEN
  - name: callgauge traces
    uid: callgauge-traces
    type: tempo
    access: proxy
    url: $CALLGAUGE_URL
    jsonData:
      httpHeaderName1: Authorization
      search:
        hide: true
      streamingEnabled:
        search: false
    secureJsonData:
      httpHeaderValue1: Bearer $CALLGAUGE_READ_TOKEN
