# The helper pods mount the host's directory.
apiVersion: v1
kind: Namespace
metadata:
  name: kairos-storage
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: local-path, namespace: kairos-storage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: local-path, namespace: kairos-storage}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [configmaps, pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: local-path, namespace: kairos-storage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: local-path}
subjects: [{kind: ServiceAccount, name: local-path, namespace: kairos-storage}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kairos-storage:local-path"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  # Updating a claim gives it back to the scheduler when its node cannot serve it.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kairos-storage:local-path"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kairos-storage:local-path"}
subjects: [{kind: ServiceAccount, name: local-path, namespace: kairos-storage}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path, namespace: kairos-storage}
data:
  config.json: <config>
  # Any user in a pod may write to its volume, so our own directory keeps the machine's users out.
  # The sync is there so that no power cut leaves a volume without its directory.
  setup: |
    set -eu
    mkdir -p -m 0777 "$VOL_DIR"
    [ "${VOL_DIR%/*}" != <default> ] || chmod 0700 <default>
    sync "$VOL_DIR" "${VOL_DIR%/*}"
  teardown: |
    rm -rf "${VOL_DIR:?}"
  helperPod.yaml: |
    metadata: {name: helper}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: helper-pod
          image: <busybox>
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: local-path, namespace: kairos-storage}
spec:
  replicas: 1
  selector: {matchLabels: {app: local-path}}
  template:
    metadata:
      labels: {app: local-path}
      annotations: {kairos-kubeadm.io/settings: <settings>}
    spec:
      serviceAccountName: local-path
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: local-path
          image: <local-path-provisioner>
          # Retries have no limit, since a node may be off for long. The provisioner's name keeps it apart from a user's own copy.
          command: [/usr/bin/local-path-provisioner, start, --config=/etc/local-path/config.json, --configmap-name=local-path,
            --namespace=kairos-storage, --service-account-name=local-path, --provisioner-name=kairos-kubeadm.io/local-path,
            --provisioning-retry-count=0, --deletion-retry-count=0]
          resources: {requests: {cpu: 10m, memory: 32Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: settings, mountPath: /etc/local-path, readOnly: true}]
      volumes: [{name: settings, configMap: {name: local-path}}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations:
    storageclass.kubernetes.io/is-default-class: "<is-default>"
    # With hostPath, a pod whose data is gone would start on an empty directory.
    defaultVolumeType: local
provisioner: kairos-kubeadm.io/local-path
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
