# Add this to docker-compose.yml for a kind cluster, whose API server is reached by name on kind's own network.
networks:
  default: {name: kind, external: true}
