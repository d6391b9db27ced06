# `docker compose up` serves on http://127.0.0.1:8000. docs/deployment.md describes the profiles.
x-gramfit: &gramfit
  # With no image name, each service gets its own, and they can be built at the same time.
  build: .
  pull_policy: build
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # On disk, since spooled uploads would count as memory in a tmpfs.
  volumes: [/tmp]
  environment: [GRAMFIT_API_KEYS, GRAMFIT_CORS_ORIGINS, GRAMFIT_WORKERS]
  restart: unless-stopped
  stop_grace_period: 30s

x-dask: &dask
  <<: *gramfit
  build: { context: ., target: dask }
  profiles: [dask]
  volumes: [/tmp, "${GRAMFIT_DATA:-./examples}:/data:ro"]
  healthcheck: { disable: true }
  # Dask runs whatever it is sent, so nothing outside may reach it.
  networks: [cluster]

services:
  gramfit:
    <<: *gramfit
    ports: ["127.0.0.1:8000:8000"]

  replica:
    <<: *gramfit
    profiles: [replicas]
    deploy: { replicas: 3 }

  proxy:
    image: nginx:1.28-alpine
    profiles: [replicas]
    volumes: ["./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      replica: { condition: service_healthy }

  scheduler:
    <<: *dask
    entrypoint: [dask, scheduler, --no-dashboard]

  worker:
    <<: *dask
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    deploy: { replicas: 2 }
    depends_on: [scheduler]

networks:
  cluster: { internal: true }
