# lagscope's settings. docs/configuration.md has them all.
clusters:
  - name: local
    servers: [localhost:9092]
