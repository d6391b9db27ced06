# Push the image to your registry, name it below, and `kubectl apply -f deploy/kubernetes.yaml`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gramfit
  labels: { app.kubernetes.io/name: gramfit }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: gramfit }
  template:
    metadata:
      labels: { app.kubernetes.io/name: gramfit }
    spec:
      automountServiceAccountToken: false
      # They would put variables named GRAMFIT_* in the container.
      enableServiceLinks: false
      # The pause before stopping, GRAMFIT_SHUTDOWN_SECONDS, and some to spare.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gramfit
          image: registry.example.com/gramfit:latest
          ports:
            - { name: http, containerPort: 8000 }
          env:
            # Without this Secret the service asks for no key.
            - name: GRAMFIT_API_KEYS
              valueFrom:
                secretKeyRef: { name: gramfit, key: api-keys, optional: true }
          # The memory budget and the number of threads follow from the limits.
          resources:
            requests: { cpu: 500m, memory: 1Gi, ephemeral-storage: 1Gi }
            limits: { cpu: "2", memory: 1Gi, ephemeral-storage: 20Gi }
          # It allows for a processor that the image has no kernels for.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests keep coming until every node has heard that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        # On disk, since spooled uploads would otherwise count as memory.
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: gramfit
  labels: { app.kubernetes.io/name: gramfit }
spec:
  selector: { app.kubernetes.io/name: gramfit }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gramfit
  labels: { app.kubernetes.io/name: gramfit }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: gramfit }
