apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
          command:
            - sh
            - -ec
            - |
              date >>/data/starts
              echo "$GREETING. Starts on this volume: $(wc -l </data/starts)." >/data/index.html
              sync /data/starts /data
              exec httpd -f -p 8080 -h /data
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: LoadBalancer
  selector:
    app: {{ .Release.Name }}
  ports: [{port: 80, targetPort: 8080}]
