apiVersion: v1
kind: Namespace
metadata:
  name: kairos-network
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kairos-network}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kairos-network:flannel"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kairos-network:flannel"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kairos-network:flannel"}
subjects: [{kind: ServiceAccount, name: flannel, namespace: kairos-network}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flannel, namespace: kairos-network}
data:
  net-conf.json: <net-conf>
  flannel.sh: <script>
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel, namespace: kairos-network}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata:
      labels: {app: flannel}
      annotations: {kairos-kubeadm.io/settings: <settings>}
    spec:
      serviceAccountName: flannel
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: flannel
          image: <flannel>
          command: [/bin/sh, /etc/flannel/flannel.sh, run]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_ADDRESSES, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}
            - {name: POD_RANGES, value: <ranges>}
            - {name: CNI_LINK, value: <link>}
          startupProbe:
            exec: {command: [/bin/sh, /etc/flannel/flannel.sh, publish]}
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 300
          livenessProbe:
            exec: {command: [/bin/sh, /etc/flannel/flannel.sh, check]}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 2
          resources: {requests: {cpu: 25m, memory: 48Mi}}
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          volumeMounts:
            - {name: settings, mountPath: /etc/flannel, readOnly: true}
            - {name: run, mountPath: /run/flannel}
            - {name: cni, mountPath: /etc/cni/net.d}
            - {name: iptables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: settings, configMap: {name: flannel}}
        - {name: run, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
        - {name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: iptables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: network-policies, namespace: kairos-network}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kairos-network:network-policies"}
rules:
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kairos-network:network-policies"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kairos-network:network-policies"}
subjects: [{kind: ServiceAccount, name: network-policies, namespace: kairos-network}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network-policies, namespace: kairos-network}
spec:
  selector: {matchLabels: {app: network-policies}}
  template:
    metadata:
      labels: {app: network-policies}
    spec:
      serviceAccountName: network-policies
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: network-policies
          image: <kube-network-policies>
          command: [/bin/netpol, --hostname-override=$(NODE_NAME), "--metrics-bind-address=127.0.0.1:0"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {requests: {cpu: 25m, memory: 48Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_ADMIN]}}
