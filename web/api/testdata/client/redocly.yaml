extends: [recommended-strict]
telemetry: "off"
rules:
  info-license: "off" # The document describes one installation, whose operator sets its terms.
  no-server-example.com: "off" # The test's server is on loopback.
