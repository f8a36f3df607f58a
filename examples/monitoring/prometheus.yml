global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: muster
    authorization:
      # A token with the role `read`.
      credentials_file: muster-token
    static_configs:
      # Each server by its own address, not through a load balancer.
      - targets: ["127.0.0.1:8470"]
