apiVersion: v2
name: lagscope
description: A Prometheus exporter for Kafka consumer lag
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [kafka, prometheus, lag]
