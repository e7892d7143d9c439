# callgauge, Grafana and six days of demo data. The four secrets come from a file .env: see docs/grafana.md.
name: callgauge

services:
  callgauge:
    build: .
    environment:
      CALLGAUGE_INGEST_TOKEN: ${CALLGAUGE_INGEST_TOKEN:?set it in .env}
      CALLGAUGE_READ_TOKEN: ${CALLGAUGE_READ_TOKEN:?set it in .env}
      CALLGAUGE_HASH_KEY: ${CALLGAUGE_HASH_KEY:?set it in .env}
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4319:4319
    volumes:
      - data:/data
    restart: unless-stopped
    stop_grace_period: 30s

  # Three good days, then a rollback to the version with badly designed tools.
  # The runs have the same ids each time, so loading them again adds none.
  demo:
    build: .
    depends_on:
      - callgauge
    environment:
      CALLGAUGE_HASH_KEY: ${CALLGAUGE_HASH_KEY:?set it in .env}
    entrypoint:
      - sh
      - -ec
      - |
        cd "$$(mktemp -d)"
        example-agent write traces --versions 2.0.0,1.0.0 --labels labels.jsonl
        callgauge import traces
        callgauge label labels.jsonl
    volumes:
      - data:/data

  grafana:
    image: grafana/grafana:12.3.0
    depends_on:
      - callgauge
    environment:
      CALLGAUGE_URL: http://callgauge:4319
      CALLGAUGE_READ_TOKEN: ${CALLGAUGE_READ_TOKEN:?set it in .env}
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_PLUGINS_PREINSTALL_SYNC: yesoreyeram-infinity-datasource@3.11.1
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/callgauge/overview.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./dashboards/provisioning:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  data:
  grafana:
