# One job on three processes. See docs/deployment.md for the Secret "gyre" and the
# volume claim "gyre-data", which must exist first.
apiVersion: v1
kind: Service
metadata:
  name: gyre
spec:
  clusterIP: None
  # A pod is ready only once it has found the others, so their names must resolve before.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gyre
  ports:
    - name: mesh
      port: 7000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gyre
spec:
  serviceName: gyre
  replicas: 3 # as many as --hosts lists
  podManagementPolicy: Parallel # no pod becomes ready alone
  updateStrategy:
    type: OnDelete # old and new pods may refuse each other, so replace them all at once
  selector:
    matchLabels:
      app.kubernetes.io/name: gyre
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gyre
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gyre
          image: gyre:latest # where you pushed it
          args:
            - wcc
            - /data/graph.txt
            - --changes=/data/changes.txt
            - --output=/data/components.tsv
            - --checkpoint=/data/checkpoints
            - --hosts=gyre-0.gyre:7000,gyre-1.gyre:7000,gyre-2.gyre:7000
            - --process=$(POD_INDEX)
            - --workers=4
            - --join-timeout=10m
            - --health=:8080
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          envFrom:
            - secretRef:
                name: gyre # GYRE_SECRET, and the AWS variables if checkpoints are in S3
          ports:
            - name: mesh
              containerPort: 7000
            - name: health
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "4" # one for each worker
              memory: 8Gi
            limits:
              memory: 8Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: gyre-data
        - name: tmp
          emptyDir: {}
